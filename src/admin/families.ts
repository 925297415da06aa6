import type { ConversationSummary, Family, FamilyPage, FamilyQuery } from './views.ts';

const MEMBERS_IN_A_LIST = 8;
const MEMBERS_ALONE = 500;

const SCORES: Record<FamilyQuery['sort'], (score: number, member: ConversationSummary) => number> = {
  recent: (score, { lastAt }) => Math.max(score, lastAt),
  cost: (score, { dollars = 0 }) => score + dollars,
  lost: (score, { lostDollars }) => score + lostDollars,
};

/** A fork goes under its parent. Subagents and side requests go under the session's longest main-agent line. */
function arrange(id: string, members: ConversationSummary[], limit: number): Family {
  const ids = new Set(members.map((member) => member.id));
  const hasParent = ({ forkOf }: ConversationSummary): boolean => forkOf !== undefined && ids.has(forkOf);
  const [main] = members
    .filter((member) => !member.agent && !hasParent(member))
    .sort((a, b) => b.requests - a.requests || a.firstAt - b.firstAt);

  const children = new Map<string | undefined, ConversationSummary[]>();
  for (const member of members.toSorted((a, b) => a.firstAt - b.firstAt)) {
    const parent = hasParent(member) ? member.forkOf : member === main ? undefined : main?.id;
    const siblings = children.get(parent);
    if (siblings) siblings.push(member);
    else children.set(parent, [member]);
  }

  const ordered: Family['members'] = [];
  const visit = (parent: string | undefined, depth: number): void => {
    for (const member of children.get(parent) ?? []) {
      if (ordered.length === limit) return;
      ordered.push({ ...member, depth });
      visit(member.id, depth + 1);
    }
  };
  visit(undefined, 0);
  return { id, size: members.length, members: ordered };
}

export function familyOf(id: string, all: ConversationSummary[]): Family {
  const members = all.filter(({ family }) => family === id);
  return arrange(id, members, MEMBERS_ALONE);
}

export function pageOfFamilies(all: ConversationSummary[], query: FamilyQuery): FamilyPage {
  const { family: only, sort, offset, limit } = query;
  const search = query.search?.trim().toLowerCase();
  const mentions = (name: string | undefined): boolean => name?.toLowerCase().includes(search ?? '') ?? false;

  const groups = new Map<string, { id: string; score: number; members: ConversationSummary[] }>();
  for (const member of all) {
    const { id, family, client, model, session, agent } = member;
    if (only && family !== only) continue;
    if (search && ![client, model, session, agent, id].some(mentions)) continue;
    const group = groups.get(family);
    if (group) {
      group.members.push(member);
      group.score = SCORES[sort](group.score, member);
    } else {
      groups.set(family, { id: family, score: SCORES[sort](0, member), members: [member] });
    }
  }
  const families = [...groups.values()]
    .sort((a, b) => b.score - a.score)
    .slice(offset, offset + limit)
    .map(({ id, members }) => arrange(id, members, only ? MEMBERS_ALONE : MEMBERS_IN_A_LIST));
  return { total: groups.size, families };
}
