# The chaincode service, for peers that run in containers. From the repository's root:
#
#     docker build -t yieldledger-chaincode chaincode
#
# This file is untested: the project's tests run the service as a plain process.
FROM python:3.13-slim

RUN pip install --no-cache-dir \
    "cryptography>=45" "grpcio>=1.86" "hyperledger-fabric-protos==0.3.7.dev349689853811" "msgspec>=0.23"
WORKDIR /app
COPY yieldledger_chaincode yieldledger_chaincode

USER nobody
ENV CHAINCODE_SERVER_ADDRESS=0.0.0.0:9999
EXPOSE 9999
CMD ["python", "-m", "yieldledger_chaincode.service"]
