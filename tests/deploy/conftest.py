# These tests need a Docker engine and several minutes; `make test-docker` names the folder.
collect_ignore = ["engine"]
