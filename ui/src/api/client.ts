import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import type { components, paths } from "../../generated/api";

export type Schemas = components["schemas"];

export const SESSION_KEY = ["session"];
const TIMEOUT_MS = 30_000;

/** A refusal by the API. The status is 0 when there was no answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly fields: Schemas["FieldError"][] = [],
  ) {
    super(message);
  }
}

export const queryClient = new QueryClient({
  defaultOptions: {
    // A browser that believes itself offline may still reach Weir, and an error is better than a silent wait.
    queries: { networkMode: "always", retryDelay: 300, retry: (failures, error) => failures < 1 && !isRefusal(error) },
    mutations: { networkMode: "always" },
  },
});

export const isRefusal = (error: unknown) => error instanceof ApiError && error.status >= 400 && error.status < 500;

export const api = createClient<paths>({
  fetch: (request) => fetch(request, { signal: AbortSignal.timeout(TIMEOUT_MS) }),
});

api.use({
  onRequest({ request }) {
    const csrfToken = queryClient.getQueryData<Schemas["Session"] | null>(SESSION_KEY)?.csrfToken;
    if (csrfToken && request.method !== "GET") request.headers.set("X-CSRF-Token", csrfToken);
  },
  onResponse({ response, schemaPath }) {
    if (response.status === 401 && schemaPath !== "/api/v1/session") queryClient.setQueryData(SESSION_KEY, null);
  },
});

type Call<T> = Promise<{ data?: T; error?: Schemas["ApiProblem"] | string; response: Response }>;

/** The body of a successful answer. Anything else is thrown as an `ApiError`. */
export async function unwrap<T>(call: Call<T>): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError(0, "Weir's control plane did not answer. Check your connection.");
  });
  if (response.ok) return data as T;
  if (typeof error === "object" && error.detail) throw new ApiError(response.status, error.detail, error.errors);
  // A proxy in front of Weir answers in a format of its own.
  throw new ApiError(response.status, `The server answered with status ${response.status}.`);
}

/** As `unwrap`, but null when Weir, and not a proxy in front of it, says that there is no such thing. */
export async function unwrapIfFound<T>(call: Call<T>) {
  const problem = (await call.catch(() => undefined))?.error;
  return typeof problem === "object" && problem.status === 404 && problem.detail ? null : unwrap(call);
}
