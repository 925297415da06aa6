import { render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Info } from '../admin/views.ts';
import { Paused, useApi } from './api.ts';
import { BreaksPage } from './pages/breaks.tsx';
import { ConversationPage } from './pages/conversation.tsx';
import { ConversationsPage } from './pages/conversations.tsx';
import { OverviewPage } from './pages/overview.tsx';
import { Notice } from './parts/basics.tsx';
import { href, type Route, useRoute } from './route.ts';

const TABS = [
  { title: 'Overview', pages: [''] },
  { title: 'Breaks', pages: ['breaks'] },
  { title: 'Conversations', pages: ['conversations', 'conversation'] },
];

function Page({ route: { page, params }, info }: { route: Route; info: Info }) {
  switch (page) {
    case '':
      return <OverviewPage info={info} />;
    case 'breaks':
      return <BreaksPage params={params} info={info} />;
    case 'conversations':
      return <ConversationsPage params={params} />;
    case 'conversation':
      return <ConversationPage id={params.id ?? ''} />;
    default:
      return <Notice tone="error">There is no page called “{page}”.</Notice>;
  }
}

function Shell({ paused, onPause }: { paused: boolean; onPause: () => void }) {
  const route = useRoute();
  const { data: info, error } = useApi<Info>('info');
  const tab = TABS.find(({ pages }) => pages.includes(route.page));
  const main = useRef<HTMLElement>(null);
  const shown = useRef(route.page);

  useEffect(() => {
    document.title = tab ? `${tab.title} · cachelatch` : 'cachelatch';
    if (shown.current === route.page) return;
    shown.current = route.page;
    // The link that had the focus may have gone with its page.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [route.page]);

  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="icon.svg" alt="" width="24" height="24" />
          cachelatch
        </span>
        <nav aria-label="Pages">
          {TABS.map((each) => (
            <a key={each.title} href={href(each.pages[0] ?? '')} aria-current={each === tab ? 'page' : undefined}>
              {each.title}
            </a>
          ))}
        </nav>
        {info && (
          <span class="muted about">
            {info.version} · {info.mode} mode · {info.upstream}
          </span>
        )}
        <span class="status" data-state={error ? 'offline' : paused ? 'paused' : 'live'}>
          <span>{error ? 'Offline' : paused ? 'Paused' : 'Live'}</span>
          <span class="held">Held</span>
        </span>
        <button type="button" onClick={onPause}>
          {paused ? 'Resume' : 'Pause'}
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        {error && <Notice tone="error">{error}</Notice>}
        {info?.replica && (
          <Notice>
            This is one replica's view. Requests that other replicas served are left out, so totals are partial and
            conversations may skip turns. Prometheus has the whole fleet.
          </Notice>
        )}
        {info && <Page route={route} info={info} />}
      </main>
    </>
  );
}

function App() {
  const [paused, setPaused] = useState(false);
  return (
    <Paused.Provider value={paused}>
      <Shell paused={paused} onPause={() => setPaused(!paused)} />
    </Paused.Provider>
  );
}

render(<App />, document.body);
