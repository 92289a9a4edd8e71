import { queryOptions } from "@tanstack/react-query";
import { api, unwrap, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";

export const customerQuery = (subject: Schemas["Subject"], range: Schemas["Range"] = "1h") =>
  queryOptions({
    queryKey: ["customer", subject, range],
    queryFn: () => unwrap(api.GET("/api/v1/customers/detail", { params: { query: { ...subject, range } } })),
    refetchInterval: LIVE_MS,
  });

/** A POST, since the query may be an API key. */
export const searchQuery = (query: string) =>
  queryOptions({
    queryKey: ["search", query],
    queryFn: () => unwrap(api.POST("/api/v1/customers/search", { body: { query } })),
  });
