// One query by Fabric's official Node client: node query.js FUNCTION JSON, after `. ./peer.env`.

const { createPrivateKey } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { Client, credentials } = require("@grpc/grpc-js");
const { connect, signers } = require("@hyperledger/fabric-gateway");

const setting = (name) => process.env[`CORE_PEER_${name}`];
const [certificate, key] = ["signcerts/certificate.pem", "keystore/key.pem"].map((file) =>
  readFileSync(`${setting("MSPCONFIGPATH")}/${file}`),
);
const root = credentials.createSsl(readFileSync(setting("TLS_ROOTCERT_FILE")));
const client = new Client(setting("ADDRESS"), root, { "grpc.enable_http_proxy": 0 });

connect({
  client,
  identity: { mspId: setting("LOCALMSPID"), credentials: certificate },
  signer: signers.newPrivateKeySigner(createPrivateKey(key)),
})
  .getNetwork("yieldledger")
  .getContract("yieldledger")
  .evaluateTransaction(...process.argv.slice(2))
  .then((answer) => process.stdout.write(answer))
  .finally(() => client.close());
