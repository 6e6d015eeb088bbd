"""A container's health check: `healthy.py PORT PATH` fails unless that page answers 200. It never uses a proxy."""

import sys
from http.client import HTTPConnection

TIMEOUT_S = 8

if __name__ == "__main__":
    port, path = sys.argv[1:]
    connection = HTTPConnection("127.0.0.1", int(port), timeout=TIMEOUT_S)
    connection.request("GET", path)
    response = connection.getresponse()
    print(response.read().decode())
    sys.exit(response.status != 200)
