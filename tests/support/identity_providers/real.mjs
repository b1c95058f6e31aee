// oidc-provider with one client. Its people are read from a file at each look-up, and sign in by name alone.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const [library, port, redirectUri, peopleFile] = process.argv.slice(2);
const { default: Provider } = await import(library);
const provider = new Provider(`http://localhost:${port}`, {
  clients: [
    {
      client_id: "mimir",
      client_secret: "made-up-secret",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  findAccount(_, id) {
    const person = JSON.parse(readFileSync(peopleFile))[id];
    return person && { accountId: id, claims: () => ({ sub: id, ...person }) };
  },
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end('<form method="post"><label>Who <input name="who"></label><button>Continue</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("who");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
createServer((request, response) => (request.url.startsWith("/interaction/") ? interact : serve)(request, response)).listen(
  port,
  "127.0.0.1",
);
