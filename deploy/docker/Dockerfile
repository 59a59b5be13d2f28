# From the top of the checkout: docker build -f deploy/docker/Dockerfile -t seqgrid .
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /source/
COPY runner /source/runner
RUN pip install --no-cache-dir /source && rm -r /source

COPY deploy/make-keys.sh /usr/local/bin/
COPY deploy/docker/dask.yaml /etc/dask/
# Any user id may run the image, so that results belong to whoever owns the data.
RUN install -d -m 1777 /keys
ENV HOME=/tmp
USER 1000
WORKDIR /work
CMD ["seqgrid", "--help"]
