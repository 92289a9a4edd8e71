import { useInfiniteQuery, useMutation, type QueryKey } from "@tanstack/react-query";
import { queryClient } from "./client";

/** How often a page that shows the present asks again. */
export const LIVE_MS = 3000;
export const SLOW_MS = 15_000;

export interface Page {
  items: unknown[];
  nextCursor?: string | null;
}

/** A list that the API gives in pages. It polls only while one page is shown, since each poll reads them all. */
export function usePages<P extends Page>(
  queryKey: QueryKey,
  getPage: (cursor?: string) => Promise<P>,
  pollMs = SLOW_MS,
) {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => getPage(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.nextCursor ?? undefined,
    refetchInterval: (query) => ((query.state.data?.pages.length ?? 0) > 1 ? false : pollMs),
  });
}

/** A change. What is on screen is read again after a failure too, since that may mean someone else's change. */
export function useChange<Input, Output>(mutationFn: (input: Input) => Promise<Output>) {
  return useMutation({ mutationFn, onSettled: () => void queryClient.invalidateQueries() });
}
