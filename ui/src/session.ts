import { queryOptions } from "@tanstack/react-query";
import { createContext, use } from "react";
import { api, ApiError, queryClient, SESSION_KEY, unwrap, type Schemas } from "./api/client";

type Session = Schemas["Session"];

let linkToken: string | null = null;

const tokenInAddress = () => new URLSearchParams(location.hash.slice(1)).get("token");

/** A sign-in link is `/#token=...`. The token leaves the address at once, so that nobody copies it on. */
export function takeSignInLink() {
  linkToken = tokenInAddress();
  if (linkToken) history.replaceState(null, "", location.pathname + location.search);
  // A link pasted into a tab that is already here loads no page.
  addEventListener("hashchange", () => {
    if (tokenInAddress()) location.reload();
  });
}

export const signIn = (token: string) => unwrap(api.POST("/api/v1/session", { body: { token } }));

/** Null when nobody is signed in. A refused sign-in link is an error, so that the page can say why. */
export const sessionQuery = queryOptions({
  queryKey: SESSION_KEY,
  staleTime: 60_000,
  retry: false,
  queryFn: async (): Promise<Session | null> => {
    const token = linkToken;
    linkToken = null;
    if (token) return signIn(token);
    try {
      return await unwrap(api.GET("/api/v1/session"));
    } catch (error) {
      if (error instanceof ApiError && error.status === 401) return null;
      throw error;
    }
  },
});

/** Starts afresh, so that nobody sees what the last person loaded. */
export function setSession(session: Session | null) {
  queryClient.removeQueries({ predicate: (query) => query.queryKey[0] !== SESSION_KEY[0] });
  queryClient.setQueryData(SESSION_KEY, session);
}

export const SessionContext = createContext<Session | null>(null);

export function useSession() {
  const session = use(SessionContext);
  if (!session) throw new Error("useSession needs a signed-in page");
  const isAdmin = session.role === "admin";
  return { ...session, isAdmin, canChange: isAdmin || session.role === "support" };
}
