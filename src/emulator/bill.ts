import type { Model } from '../api/models.ts';
import { addTokens, inputUnits, NO_TOKENS, promptTokens, ratesOf, type Tokens, tariff } from '../api/pricing.ts';
import type { MessagesRequest } from './request.ts';

/** Refused requests are not billed and not counted. */
export interface Bill {
  requests: number;
  /** Requests to models without prices, which add nothing to the dollars. */
  unpricedRequests: number;
  tokens: Tokens;
  /** The input bill in units of one plain input token. */
  inputUnits: number;
  inputDollars: number;
  outputDollars: number;
}

export const EMPTY_BILL: Readonly<Bill> = {
  requests: 0,
  unpricedRequests: 0,
  tokens: NO_TOKENS,
  inputUnits: 0,
  inputDollars: 0,
  outputDollars: 0,
};

export function billOf({ speed, inference_geo }: MessagesRequest, model: Model, tokens: Tokens): Bill {
  const units = inputUnits(tokens, ratesOf(model));
  const price = tariff(model, promptTokens(tokens), { speed, inferenceGeo: inference_geo });
  return {
    requests: 1,
    unpricedRequests: price ? 0 : 1,
    tokens,
    inputUnits: units,
    inputDollars: units * (price?.input ?? 0),
    outputDollars: tokens.output * (price?.output ?? 0),
  };
}

export const addBills = (a: Bill, b: Bill): Bill => ({
  requests: a.requests + b.requests,
  unpricedRequests: a.unpricedRequests + b.unpricedRequests,
  tokens: addTokens(a.tokens, b.tokens),
  inputUnits: a.inputUnits + b.inputUnits,
  inputDollars: a.inputDollars + b.inputDollars,
  outputDollars: a.outputDollars + b.outputDollars,
});
