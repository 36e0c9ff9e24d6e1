// Runs calls through the official Node client, as the identity in a workspace's peer.env.
//
//   node gateway.js submit|evaluate CALLS.json IN_FLIGHT
//
// CALLS.json is a list of [function, argument]. Prints their results and the seconds that they took.

const crypto = require("node:crypto");
const fs = require("node:fs");
const grpc = require("@grpc/grpc-js");
const { connect, signers } = require("@hyperledger/fabric-gateway");

async function main(way, file, inFlight) {
  const env = process.env;
  const own = (name) => fs.readFileSync(`${env.CORE_PEER_MSPCONFIGPATH}/${name}`);
  const tls = grpc.credentials.createSsl(fs.readFileSync(env.CORE_PEER_TLS_ROOTCERT_FILE));
  const client = new grpc.Client(env.CORE_PEER_ADDRESS, tls, { "grpc.enable_http_proxy": 0 });
  const gateway = connect({
    client,
    identity: { mspId: env.CORE_PEER_LOCALMSPID, credentials: own("signcerts/certificate.pem") },
    signer: signers.newPrivateKeySigner(crypto.createPrivateKey(own("keystore/key.pem"))),
  });
  const contract = gateway.getNetwork("yieldledger").getContract("yieldledger");
  const calls = JSON.parse(fs.readFileSync(file)).map(([name, value]) => [name, JSON.stringify(value)]);

  const results = [];
  const waiting = calls.entries();
  const work = async () => {
    for (const [index, call] of waiting) {
      const result = await contract[`${way}Transaction`](...call);
      results[index] = JSON.parse(Buffer.from(result));
    }
  };
  const start = performance.now();
  await Promise.all(Array.from({ length: Number(inFlight) }, work));
  console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000, results }));
  gateway.close();
  client.close();
}

main(...process.argv.slice(2));
