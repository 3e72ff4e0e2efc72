// A webhook for Node 20 or later, with no dependency.
// Run it as `node node_receiver.mjs PORT SECRETS_FILE`, and edit `handle`.
//
// The file holds the job's hmac_secret, or several, one a line. It is read for each trigger, since
// the secret is issued only after this program has answered the challenge.

import { createHmac, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";

const TOLERANCE_SEC = 300;
const MAX_BODY_BYTES = 1 << 20;

// Your work. If it throws, the answer is 500 and the trigger comes again.
async function handle(trigger) {
  console.log(JSON.stringify(trigger));
}

// Throws unless X-Cronjob-Signature covers these exact bytes.
export function verifyHeader(rawBody, headers, secrets) {
  const timestamp = headers["x-cronjob-timestamp"];
  const preamble = `v1:${timestamp}:${headers["x-cronjob-delivery-id"]}:`;
  const offered = (headers["x-cronjob-signature"] ?? "").match(/(?<=v1=)\w+/g) ?? [];
  verify(Buffer.concat([Buffer.from(preamble), rawBody]), offered, timestamp, secrets);
}

// Throws unless cronjob_signature covers this parsed body. The job needs signature_in_body.
export function verifyBody(trigger, secrets) {
  const { cronjob_signature: proof, ...rest } = trigger;
  if (!Array.isArray(proof?.signatures)) throw new Error("There is no signature.");
  const signed = `v1b:${proof.timestamp}:${proof.delivery_id}:${canonical(rest)}`;
  verify(signed, proof.signatures, proof.timestamp, secrets);
}

function verify(signed, offered, timestamp, secrets) {
  const matches = secrets.some((secret) => {
    const ours = Buffer.from(createHmac("sha256", secret).update(signed).digest("hex"));
    return offered
      .map((signature) => Buffer.from(String(signature)))
      .some((theirs) => theirs.length === ours.length && timingSafeEqual(theirs, ours));
  });
  if (!matches) throw new Error("No signature matches.");
  if (!(Math.abs(Date.now() / 1000 - timestamp) <= TOLERANCE_SEC)) {
    throw new Error(`The timestamp is over ${TOLERANCE_SEC} s from now.`);
  }
}

// RFC 8785. It joins strings, because an object would put the key "9" back before "10".
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === Infinity || value === -Infinity) throw new Error("A number is too large.");
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const member = (key) => `${JSON.stringify(key)}:${canonical(value[key])}`;
  return `{${Object.keys(value).sort().map(member).join(",")}}`;
}

export function createReceiver(handle, secretsFile, remembered = 10_000) {
  const running = new Set();
  const succeeded = new Set();

  async function handleOnce(trigger) {
    const id = trigger.delivery_id;
    if (succeeded.has(id)) return [200, { result: "already done" }];
    // A 2xx would end the retries, and the first attempt may yet fail.
    if (running.has(id)) return [503, { result: "still running" }];
    running.add(id);
    try {
      await handle(trigger);
    } finally {
      running.delete(id);
    }
    succeeded.add(id);
    if (succeeded.size > remembered) succeeded.delete(succeeded.values().next().value);
    return [200, { result: "done" }];
  }

  async function answer(request) {
    if (!(request.headers["content-length"] <= MAX_BODY_BYTES)) {
      return [413, { error: `Send a Content-Length of at most ${MAX_BODY_BYTES}.` }];
    }
    const rawBody = Buffer.concat(await request.toArray());
    const secrets = existsSync(secretsFile) && readFileSync(secretsFile, "utf8").match(/\S+/g);
    let event;
    try {
      event = JSON.parse(rawBody);
      if (event.type === "url_verification") return [200, { challenge: String(event.challenge) }];
      // A 503 is retried, so a trigger that comes before its secret is not lost.
      if (!secrets) return [503, { error: "There is no secret." }];
      if (request.headers["x-cronjob-signature"]) verifyHeader(rawBody, request.headers, secrets);
      else verifyBody(event, secrets);
    } catch (error) {
      return [401, { error: error.message }];
    }
    return handleOnce(event);
  }

  return createServer(async (request, response) => {
    const [status, body] = await answer(request).catch((error) => {
      console.error(error);
      return [500, { error: "The work failed." }];
    });
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
  });
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  createReceiver(handle, process.argv[3]).listen(Number(process.argv[2]), "127.0.0.1");
}
