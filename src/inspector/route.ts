import { useEffect, useState } from 'preact/hooks';

export type Params = Record<string, string | undefined>;

export interface Route {
  page: string;
  params: Params;
}

export function withQuery(path: string, params: Params = {}): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const href = (page: string, params?: Params): string => withQuery(`#/${page}`, params);

export const breakHref = ({ id, client, cause }: { id?: number; client?: string; cause?: string }): string =>
  href('breaks', { client, cause, id: id?.toString() });

export const conversationHref = (id: string): string => href('conversation', { id });

/** Changes what a page shows without adding a step to the browser's history. */
export const refine = (page: string, params: Params): void => location.replace(href(page, params));

function currentRoute(): Route {
  const [, page = '', query] = /^#\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
