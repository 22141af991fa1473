# Build it at the top of a clone: docker build -t crystal -f docs/examples/Dockerfile .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv --without-pip /opt/crystal \
 && pip --python /opt/crystal/bin/python install --no-cache-dir --no-compile /source

FROM python:3.13-slim
COPY --from=build /opt/crystal /opt/crystal
# The base image has no bytecode, and a read-only container would compile at every start.
# Bytecode that is not checked against its source outlasts builders that reset the files' times.
RUN python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash \
    -x 'local/lib/python3[^/]*/(site-packages|test)/' /usr/local/lib/python3.13 /opt/crystal/lib
RUN ln -s /opt/crystal/bin/crystal /usr/local/bin/crystal
USER 65532:65532
WORKDIR /project
ENTRYPOINT ["crystal", "run", "--workspace-trust", "restricted"]
