FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
COPY lab lab
RUN pip install --no-cache-dir -c constraints.txt .

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 10001 semlink \
    && install -d -o semlink /var/lib/semlink/models /var/lib/semlink/kernels /var/lib/semlink/state
USER semlink
WORKDIR /home/semlink

ENV PYTHONUNBUFFERED=1
CMD ["semlink", "--help"]
