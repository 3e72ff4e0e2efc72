// node stdio_client.mjs PROTOCOL_ERA COMMAND...: sets, finds and cancels a job, and prints what it saw.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

async function call(name, args = {}) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  return { isError, ...JSON.parse(content[0].text) };
}

const tools = (await client.listTools()).tools.map(({ name }) => name);
const refused = await call("schedule_job", { name: "tea", when: "every minute", prompt: "Tea" });
await call("schedule_job", { name: "tea", when: "in 20 minutes", prompt: "Tea" });
const found = await call("find_jobs");
await call("cancel_job", { name: "tea" });
const left = await call("find_jobs");

const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools, refused, found, left }));
await client.close();
