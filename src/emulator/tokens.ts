import { childrenOf, expandResult } from './blocks.ts';
import type { Block } from './request.ts';

const CHARS_PER_TOKEN = 4;
/** The API scales a large image down, so its cost has a ceiling. */
const IMAGE = { least: 85, most: 1600, charsPerToken: 130 };
/** A PDF page costs about 2,000 tokens and takes about 65,000 characters of base64. */
const PDF = { least: 2000, most: Number.POSITIVE_INFINITY, charsPerToken: 32 };

export function tokensOf(block: Block): number {
  const source = block.source as Block | undefined;
  if (block.type === 'image' || (block.type === 'document' && source?.type !== 'text' && source?.type !== 'content')) {
    const { least, most, charsPerToken } = block.type === 'image' ? IMAGE : PDF;
    if (typeof source?.data !== 'string') return block.type === 'image' ? most : least;
    return Math.min(most, Math.max(least, Math.ceil(source.data.length / charsPerToken)));
  }
  const children = childrenOf(expandResult(block));
  const own = JSON.stringify(children.length > 0 ? { ...block, content: [] } : block);
  return Math.ceil(own.length / CHARS_PER_TOKEN) + sumTokens(children);
}

export const sumTokens = (blocks: Block[]): number => blocks.reduce((sum, block) => sum + tokensOf(block), 0);
