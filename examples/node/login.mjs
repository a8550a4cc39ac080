// A login that asks aforo first, and tells it whether the password was right.
//
//   aforo serve --policy examples/node/aforo.yaml --decide 127.0.0.1:9281
//   node examples/node/login.mjs
//   curl -i -u ana:wrong http://127.0.0.1:3000/login

import { createServer } from "node:http";

const { AFORO_URL = "http://127.0.0.1:9281", AFORO_DECIDE_TOKEN = "", PORT = 3000 } = process.env;

async function aforo(verb, body) {
  const response = await fetch(`${AFORO_URL}/v1/${verb}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${AFORO_DECIDE_TOKEN}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(5000),
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.detail);
  return result;
}

// Stands for your application's check.
const signIn = (request) => request.headers.authorization === `Basic ${btoa("ana:secret")}`;

async function login(request, response) {
  const decision = await aforo("check", { rule: "login", ip: request.socket.remoteAddress, headers: request.headers });
  if (!decision.allowed) {
    return response.writeHead(decision.status, decision.headers).end(`${decision.message}\n`);
  }
  const success = signIn(request);
  await aforo("settle", { ticket: decision.ticket, success });
  response.writeHead(success ? 200 : 401, decision.headers).end(success ? "Welcome.\n" : "Wrong password.\n");
}

const server = createServer((request, response) =>
  login(request, response).catch((error) => {
    console.error("aforo:", error.message);
    response.writeHead(503).end("Try again shortly.\n");
  }),
);
server.listen(PORT, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/login`));
