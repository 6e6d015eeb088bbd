# Any image with Python 3.11 or later, its venv module, and glibc 2.28 or later.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS base
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/opt/semlink/kernels
CMD ["semlink", "--help"]
COPY wheels /opt/wheels
# With any wheel in wheels/, pip takes everything from there.
# A new volume takes its owner from the folder that it is mounted on.
RUN if [ -n "$(find /opt/wheels -name '*.whl')" ]; then \
        printf '[install]\nno-index = true\nfind-links = /opt/wheels\n' > /etc/pip.conf; \
    fi \
    && python -m venv /opt/venv \
    && useradd --create-home --uid 10001 semlink \
    && install -d -o semlink /var/lib/semlink/models /var/lib/semlink/kernels /var/lib/semlink/state
WORKDIR /home/semlink

FROM base AS package
ARG PIP_INDEX_URL
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY shared /src/shared
COPY services /src/services
COPY lab /src/lab
COPY deploy /package/opt/semlink
# numba misses a change to a file that a kernel imports, so each version of the code has its own folder of kernels.
RUN pip install --no-cache-dir --no-deps --no-warn-script-location --root /package /src \
    && version=$(find /package -name '*.py' | sort | xargs cat /src/constraints.txt | sha256sum | cut -c 1-16) \
    && ln -s "/var/lib/semlink/kernels/$version" /package/opt/semlink/kernels \
    && chmod -R a+rX /package
RUN mkdir /requirements && cp /src/constraints.txt /requirements \
    && python -c "import tomllib; project = tomllib.load(open('/src/pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['dask'], sep='\n')" > /requirements/serving.txt

# The dependencies are installed again only when their list or their pins change.
FROM base
ARG PIP_INDEX_URL
COPY --from=package /requirements /opt/requirements
RUN pip install --no-cache-dir --only-binary :all: \
    -c /opt/requirements/constraints.txt -r /opt/requirements/serving.txt
USER 10001
COPY --from=package /package/opt /opt
