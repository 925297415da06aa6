import { Command } from 'commander';
import { loadSettings } from '../config/load.ts';
import { steadyHeapGrowth } from './heap.ts';
import { withSettingOptions } from './setting-options.ts';

export function serveCommand(): Command {
  const command = new Command('serve').description('run the proxy, with metrics and the inspector on a second port');
  return withSettingOptions(command).action(async (flags: Record<string, unknown>) => {
    // Here stdout holds only the log, and no failure to write that may stop the proxy.
    process.stdout.removeAllListeners('error');
    const settings = loadSettings(flags, process.env);
    const { startProxy } = await import('../server.ts');
    const proxy = await startProxy(settings);
    steadyHeapGrowth();
    let isStopping = false;
    const stop = (signal: NodeJS.Signals): void => {
      if (isStopping && signal === 'SIGINT') process.exit(1);
      // Under `npm start`, one SIGTERM to the process group arrives twice.
      if (isStopping) return;
      isStopping = true;
      console.error('cachelatch is finishing the requests in flight; Ctrl-C stops it at once');
      void proxy.close().then(() => process.exit(0));
    };
    process.on('SIGTERM', stop).on('SIGINT', stop);
    // On stderr, so that stdout holds nothing but log records.
    console.error(
      [
        `cachelatch is in ${settings.mode} mode, in front of ${settings.upstream}`,
        `  Point an agent at it:  export ANTHROPIC_BASE_URL=${proxy.url}`,
        `  Inspector:             ${proxy.inspectorUrl}`,
        `  Metrics:               ${proxy.adminUrl}/metrics`,
      ].join('\n'),
    );
    if (settings.upstream.endsWith('/v1'))
      console.error('Most clients add /v1 themselves: if they get a 404, take it off the end of --upstream');
  });
}
