import { Agent, type AgentRequest, carefully, textBlock } from './agent.ts';
import type { Cue, Stage } from './stage.ts';

export interface Script {
  name: string;
  habit: string;
  play: (stage: Stage, seed: number) => Promise<void>;
}

const TOOLS = ['Read', 'Grep', 'Glob', 'Edit', 'Write', 'Bash', 'WebFetch', 'Task'];
const MINUTE = 60;

function codingAgent(seed: number, systemTokens = 5000): Agent {
  const agent = new Agent(seed, { tools: 0, systemTokens });
  agent.tools = TOOLS.map((name) => agent.newTool(name));
  return agent;
}

interface Loop {
  turns?: number;
  resultTokens?: number;
  /** The request of each turn, counting from 0. By default a careful one. */
  request?: (turn: number) => AgentRequest;
  cue?: (turn: number) => Cue;
}

/** Calls tools until the last turn, which answers. */
async function toolLoop(stage: Stage, agent: Agent, loop: Loop = {}): Promise<void> {
  const { turns = 12, resultTokens = 1500, request = () => carefully(agent.request()), cue } = loop;
  for (let turn = 0; turn < turns; turn++) {
    const isLast = turn === turns - 1;
    await stage.send(request(turn), { calls: isLast ? undefined : 'Read', ...cue?.(turn) });
    if (isLast) return;
    agent.callTool(resultTokens);
    await stage.idle(5 + agent.dice.below(15));
  }
}

function looping(name: string, habit: string, loopOf: (agent: Agent) => Loop): Script {
  return {
    name,
    habit,
    play(stage, seed) {
      const agent = codingAgent(seed);
      return toolLoop(stage, agent, loopOf(agent));
    },
  };
}

const shuffler = looping('shuffler', 'lists its tools in random order', (agent) => ({
  request: () => carefully({ ...agent.request(), tools: agent.dice.shuffle(agent.request().tools) }),
}));

const forgetful = looping('forgetful', 'sets no cache markers', (agent) => ({ request: () => agent.request() }));

const respeller = looping('respeller', 'reorders JSON keys in old tool calls', (agent) => ({
  request() {
    const request = agent.request();
    for (const block of request.messages.flatMap(({ content }) => content)) {
      if (block.type === 'tool_use') block.input = Object.fromEntries(agent.dice.shuffle(Object.entries(block.input!)));
    }
    return carefully(request);
  },
}));

const flapper = looping('flapper', 'flips a beta and its TTL mid-task', (agent) => ({
  request: (turn) => carefully(agent.request(), turn === 9 ? '1h' : '5m'),
  cue: (turn) => ({ betas: turn === 6 ? [] : ['fast-mode-2026-02-01'] }),
}));

const clockWatcher = looping('clock-watcher', 'has the time in its system prompt', (agent) => ({
  request(turn) {
    const request = agent.request();
    request.system[0]!.text += `\nThe time is 09:${10 + turn}:00.`;
    return carefully(request);
  },
}));

const lateLoader = looping('late-loader', 'gains tools as MCP servers connect', (agent) => ({
  request(turn) {
    const late = { 4: 'mcp__github__search', 8: 'mcp__jira__get_issue' }[turn];
    if (late) agent.tools.push(agent.newTool(late));
    return carefully(agent.request());
  },
}));

const trimmer = looping('trimmer', 'trims old tool results as it goes', (agent) => ({
  request(turn) {
    const results = agent.messages.flatMap(({ content }) => content).filter((block) => block.type === 'tool_result');
    if (turn >= 7) results[turn - 7]!.content = '[trimmed]';
    return carefully(agent.request());
  },
}));

const careful = looping('careful', 'does everything right', () => ({}));

const swarm: Script = {
  name: 'swarm',
  habit: 'starts five subagents at once',
  async play(stage, seed) {
    const lead = codingAgent(seed);
    await stage.send(carefully(lead.request()), { calls: 'Task' });
    const subagents = Array.from({ length: 5 }, (_, index) => {
      const agent = codingAgent(seed + 1, 12_000);
      agent.messages = [{ role: 'user', content: [textBlock(lead.dice.prose(150))] }];
      return { agent, subagent: `searcher-${index + 1}` };
    });
    await Promise.all(
      subagents.map(({ agent, subagent }) =>
        stage.send(carefully(agent.request()), { subagent, calls: 'Read', slow: true }),
      ),
    );
    for (const { agent, subagent } of subagents) {
      await stage.idle(5);
      await stage.send(carefully(agent.callTool().request()), { subagent });
    }
    await toolLoop(stage, lead.callTool(), { turns: 2 });
  },
};

const thinker: Script = {
  name: 'thinker',
  habit: 'waits minutes for its user',
  async play(stage, seed) {
    const agent = codingAgent(seed, 16_000);
    for (const minutes of [7, 11, 6, 9, 14, 0]) {
      await toolLoop(stage, agent, { turns: 2, resultTokens: 3000 });
      await stage.idle(minutes * MINUTE);
      agent.chat();
    }
  },
};

const hoarder: Script = {
  name: 'hoarder',
  habit: 'resumes a huge history after lunch',
  async play(stage, seed) {
    const agent = codingAgent(seed);
    for (let call = 0; call < 30; call++) agent.callTool(4000);
    await toolLoop(stage, agent, { turns: 2 });
    await stage.idle(100 * MINUTE);
    await toolLoop(stage, agent.chat(), { turns: 14, resultTokens: 300 });
  },
};

const tinkerer: Script = {
  name: 'tinkerer',
  habit: 'forks, changes effort and model, and compacts',
  async play(stage, seed) {
    const agent = codingAgent(seed);
    await toolLoop(stage, agent, { turns: 5 });
    const fork = codingAgent(seed);
    fork.messages = agent.request().messages;
    await toolLoop(stage, agent.chat(), { turns: 3 });
    fork.messages.push(
      { role: 'assistant', content: [textBlock(agent.dice.prose(120))] },
      { role: 'user', content: [textBlock(agent.dice.prose(60))] },
    );
    await stage.send(carefully(fork.request()));
    const request = () => ({ ...carefully(agent.request()), output_config: { effort: 'low' } });
    await toolLoop(stage, agent.chat(), { turns: 3, request });
    agent.model = 'claude-sonnet-5-5';
    await toolLoop(stage, agent.chat(), { turns: 3, request });
    agent.messages = [{ role: 'user', content: [textBlock(agent.dice.prose(900))] }];
    await toolLoop(stage, agent, { turns: 4, request, cue: (turn) => ({ compacted: turn === 0 }) });
  },
};

/** First those that the default rules fix, then those that need an opt-in feature, and last a control. */
export const SCRIPTS: readonly Script[] = [
  shuffler,
  forgetful,
  respeller,
  flapper,
  swarm,
  clockWatcher,
  lateLoader,
  trimmer,
  thinker,
  hoarder,
  careful,
];

/** For traffic that goes on until it is stopped. */
export const REPERTOIRE: readonly Script[] = [...SCRIPTS, tinkerer];
