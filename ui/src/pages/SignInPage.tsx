import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../api/client";
import { Button, TextField } from "../components/controls";
import { Notice } from "../components/layout";
import { Loaded, Skeleton } from "../components/states";
import { setSession, signIn } from "../session";

const FAILURES = new Map([
  ["denied", "Your identity provider did not let you in. Try again, or ask its administrator."],
  ["noRole", "You are in no group that has a role in Weir. Ask an admin to add you to one."],
  ["expired", "The sign-in took too long. Please try again."],
  ["provider", "The identity provider did not answer as expected. Try again, or use a token."],
]);

export function SignInPage({ linkError }: { linkError: Error | null }) {
  const [token, setToken] = useState("");
  const options = useQuery({ queryKey: ["sign-in"], queryFn: () => unwrap(api.GET("/api/v1/sign-in")) });
  const attempt = useMutation({ mutationFn: signIn, onSuccess: setSession });
  const providerFailure = FAILURES.get(new URLSearchParams(location.search).get("signInError") ?? "");
  const failure = attempt.error?.message ?? linkError?.message ?? providerFailure;
  const next = encodeURIComponent(providerFailure ? "/" : location.pathname + location.search);

  return (
    <main className="alone">
      <title>Sign in · Weir</title>
      <div className="card sign-in stack">
        <img src="/favicon.svg" alt="" />
        <div>
          <h1>Sign in to Weir</h1>
          <p className="muted">See who is being limited, and why.</p>
        </div>
        {failure && <Notice tone="bad">{failure}</Notice>}
        <Loaded query={options} what="the ways to sign in" skeleton={<Skeleton rows={1} height={36} />}>
          {({ oidcUrl }) =>
            oidcUrl && (
              <>
                <a className="button primary" href={`${oidcUrl}?next=${next}`}>
                  Continue with single sign-on
                </a>
                <p className="divider">or</p>
              </>
            )
          }
        </Loaded>
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            attempt.mutate(token.trim());
          }}
        >
          <TextField
            label="Token"
            type="password"
            required
            value={token}
            onChange={setToken}
            hint="An admin can make one for you. The Helm chart's notes say where the first one is."
          />
          <Button type="submit" look={options.data?.oidcUrl ? "plain" : "primary"} aria-busy={attempt.isPending}>
            Sign in with a token
          </Button>
        </form>
      </div>
    </main>
  );
}
