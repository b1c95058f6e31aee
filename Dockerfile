FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/mimir && /opt/mimir/bin/pip install --no-cache-dir --constraint constraints.txt '.[server]'
# The model is part of the image, so a container needs no network.
RUN HF_HOME=/models /opt/mimir/bin/python -c \
    'from mimir.search.embedder import DEFAULT_MODEL, load_embedder; load_embedder(DEFAULT_MODEL)'

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group mimir && install -d -o mimir -g mimir -m 0700 /data
COPY --from=build /opt/mimir /opt/mimir
# The server owns the model cache, so that it can fetch another MIMIR_EMBEDDING_MODEL.
COPY --from=build --chown=mimir:mimir /models /models
ENV PATH=/opt/mimir/bin:$PATH HF_HOME=/models MIMIR_DATA_DIR=/data
USER mimir
VOLUME /data
EXPOSE 8420
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8420/health', timeout=10)"]
ENTRYPOINT ["mimir"]
CMD ["serve", "--host", "0.0.0.0"]
