import { shipped } from '../../ops/support.ts';
import { type Service, startService } from './programs.ts';

const TEMP_PATHS = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);

/** The shipped load balancer in front of two servers, given by URL. Nothing but addresses is changed. */
export const startNginx = (first: string, second: string): Promise<Service> =>
  startService('nginx', (address) => ({
    args: ['-p', './', '-c', 'nginx.conf', '-e', 'stderr'],
    files: {
      'nginx.conf': `daemon off; pid nginx.pid; events {}
        http {
          ${TEMP_PATHS.join(' ')}
          ${shipped('config/nginx/cachelatch.conf')
            .replace('replica-1:8484', new URL(first).host)
            .replace('replica-2:8484', new URL(second).host)
            .replace('listen 8480;', `listen ${address}; location = /nginx-ready { return 200; }`)}
        }`,
    },
    ready: '/nginx-ready',
  }));
