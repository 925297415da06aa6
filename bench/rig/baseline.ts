// The two yardsticks: a relay that looks at nothing, and one that parses and re-serialises each request.
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';

const [kind, upstream = ''] = process.argv.slice(2);
const { hostname, port } = new URL(upstream);

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  const open = (headers = request.headers) =>
    forward({ hostname, port, path: request.url, method: request.method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
    ).on('error', () => response.destroy());
  if (kind === 'pipe') return void request.pipe(open());
  const chunks: Buffer[] = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const body = Buffer.from(JSON.stringify(JSON.parse(Buffer.concat(chunks).toString())));
    open({ ...request.headers, 'content-length': String(body.length) }).end(body);
  });
}).listen(0, '127.0.0.1', () => console.error(`on http://127.0.0.1:${(server.address() as AddressInfo).port}`));
