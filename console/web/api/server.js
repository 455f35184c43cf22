// What the server tells anyone who opens the console.

export const server = { version: "", s3Port: 0, clockOffsetMs: 0 };

export async function loadServerInfo() {
  const reply = await fetch("server.json");
  if (!reply.ok) throw new Error(`The server answered with status ${reply.status}.`);
  /** @type {{version: string, s3_port: number, time_ms: number}} */
  const facts = await reply.json();
  Object.assign(server, { version: facts.version, s3Port: facts.s3_port, clockOffsetMs: facts.time_ms - Date.now() });
}

/** By the server's clock, so that signatures hold on a machine whose own is wrong. */
export const nowMs = () => Date.now() + server.clockOffsetMs;
