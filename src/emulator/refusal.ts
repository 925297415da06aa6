import type { ErrorType } from '@anthropic-ai/sdk/resources/shared';

export interface ErrorEnvelope {
  type: 'error';
  error: { type: ErrorType; message: string; details?: { error_code: string } };
  request_id: string;
}

const ERROR_TYPES: Record<number, ErrorType> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  409: 'conflict_error',
  413: 'request_too_large' as ErrorType,
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

/** An error reply. A responder can throw one to script a failure. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string | undefined;

  constructor(status: number, message: string, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }

  envelope(requestId: string): ErrorEnvelope {
    const details = this.code ? { details: { error_code: this.code } } : {};
    const type = ERROR_TYPES[this.status] ?? 'api_error';
    return { type: 'error', error: { type, message: this.message, ...details }, request_id: requestId };
  }
}

export function refuse(message: string, code?: string): never {
  throw new Refusal(400, message, code);
}
