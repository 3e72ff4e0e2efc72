// node client.mjs MCP_URL PROTOCOL_ERA WEBHOOK_URL: registers a job, and prints what it saw.
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode, webhook_url] = process.argv.slice(2);
const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

async function call(name, args = {}) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  return { isError, ...JSON.parse(content[0].text) };
}

const { tools } = await client.listTools();
const refused = await call("create_job", { webhook_url, schedule: { interval_sec: 1 } });
const run_at = new Date(Date.now() + 5000).toISOString();
const { job_id, setup_token } = await call("create_job", { webhook_url, schedule: { delay_sec: 1 } });
let claimed;
do {
  await sleep(50);
  claimed = await call("claim_credentials", { job_id, setup_token });
} while (claimed.status === "pending_verification");

const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools: tools.map(({ name }) => name), refused, claimed }));
await client.close();
