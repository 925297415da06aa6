import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';

const REFRESH_MS = 2000;
/** A list holds still while the reader is choosing from it. */
const CHOOSING = '.steady:hover, .steady :focus-visible';

export const Paused = createContext(false);

export interface Loaded<Data> {
  data?: Data;
  error?: string;
}

async function get<Data>(path: string, signal: AbortSignal): Promise<Loaded<Data>> {
  try {
    const response = await fetch(`api/${path}`, { signal });
    if (response.status === 401) return { error: 'The token is no longer valid. Reload the page to enter it.' };
    const body = await response.json();
    return response.ok ? { data: body } : { error: body.error };
  } catch {
    return { error: 'cachelatch is not answering.' };
  }
}

/** Loads `path`, and keeps it fresh if `live`. What is on screen outlasts a failed refresh, but not a failed move. */
export function useApi<Data>(path: string, live = true): Loaded<Data> {
  const paused = useContext(Paused);
  const [loaded, setLoaded] = useState<Loaded<Data> & { path?: string }>({});

  useEffect(() => {
    const stop = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const refresh = async (needed: boolean): Promise<void> => {
      if (needed || !(document.hidden || document.querySelector(CHOOSING))) {
        const { data, error } = await get<Data>(path, stop.signal);
        if (stop.signal.aborted) return;
        setLoaded((before) => ({ path, error, data: data ?? (before.path === path ? before.data : undefined) }));
      }
      if (live && !paused) timer = setTimeout(() => void refresh(false), REFRESH_MS);
    };
    void refresh(loaded.path !== path);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [path, live, paused]);

  return loaded;
}
