import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { setting } from "./stack.ts";

/** A real OpenID Connect provider on loopback. The account `support` is in the group `support`, and so on. */
export default async function startProvider() {
  const issuer = new URL(setting("OIDC_ISSUER"));
  const provider = new Provider(issuer.origin, {
    clients: [
      {
        client_id: "weir",
        client_secret: setting("OIDC_SECRET"),
        redirect_uris: [`${setting("CONTROL_URL")}/auth/callback`],
      },
    ],
    claims: { email: ["email"], profile: ["groups"] },
    findAccount: (_, accountId) => ({
      accountId,
      claims: () => ({ sub: accountId, email: `${accountId}@example.com`, groups: [accountId] }),
    }),
    ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600, IdToken: 600 },
    // Its own login and error pages load a font from the internet.
    features: { devInteractions: { enabled: false } },
    renderError: (context, details) => {
      context.body = details;
    },
  });

  provider.use(async (context, next) => {
    if (!context.path.startsWith("/interaction/")) {
      await next();
      return;
    }
    const accountId = context.URL.searchParams.get("account");
    if (!accountId) {
      context.body = `<title>Log in</title><form><label>Account <input name="account"></label><button>Log in</button></form>`;
      return;
    }
    const grant = new provider.Grant({ accountId, clientId: "weir" });
    grant.addOIDCScope("openid email profile");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    context.redirect(await provider.interactionResult(context.req, context.res, result));
  });

  const handle = provider.callback();
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(Number(issuer.port), issuer.hostname), "listening");
  return () => {
    server.close().closeAllConnections();
  };
}
