// ocrun's plugin for OpenCode 1.x and 2.x. It decides nothing: it forwards each
// model call and each tool call to the daemon, and obeys. No answer is a refusal.
// protocol.go describes the other end.

/** @typedef {Record<string, any>} Loose What OpenCode hands us; its shape differs between releases. */
/** @typedef {{name: string, description?: string, mode?: string, prompt?: string, model?: string}} Agent */
/** @typedef {{name: string, description?: string, path: string, content: string}} Skill */
/** @typedef {{agents?: Agent[], skills?: Skill[], mcp?: Record<string, Loose>, relay?: boolean}} Setup */
/** @typedef {{message?: Loose, abort?: boolean, title?: string}} Order */
/** @typedef {{unknown?: boolean, allow?: boolean, reason?: string, ticket?: string, only?: string, system?: string[], note?: string}} Reply */

/** Sessions run on copies of agents that exist only while this plugin does. */
const COPY = "ocrun-"

/** @type {Record<string, string | undefined>} */
const env = /** @type {Loose} */ (globalThis).process.env

/**
 * @param {string} operation
 * @param {Loose} body
 * @returns {Promise<any>}
 */
async function post(operation, body) {
  /** @type {Loose} Bun's options. Its fetch would give up on an approval after six minutes. */
  const bun = { unix: env.OCRUN_GATE_SOCKET, timeout: false }
  const headers = { authorization: env.OCRUN_GATE_TOKEN ?? "" }
  const response = await fetch(`http://localhost/${operation}`, { ...bun, method: "POST", headers, body: JSON.stringify(body) })
  if (!response.ok) throw new Error(`ocrun's gate failed: ${await response.text()}`)
  return response.json()
}

/**
 * Returns what tells the daemon that the plugin must prove itself again.
 * @param {string} directory
 */
const farewell = (directory) => () => post("unloaded", { directory }).catch(() => {}) // without the plugin there is no agent

/** @param {(session: string) => Promise<string | undefined>} parentOf */
function connect(parentOf) {
  /**
   * @param {string} operation
   * @param {Loose} body
   * @returns {Promise<Reply>}
   */
  async function ask(operation, body) {
    /** @type {Reply} */
    const reply = await post(operation, body)
    if (!reply.unknown) return reply
    let root = body.session
    for (let parent; (parent = await parentOf(root)); ) root = parent
    return post(operation, { ...body, root })
  }

  /** @type {typeof ask} */
  async function demand(operation, body) {
    const reply = await ask(operation, body)
    if (reply.allow !== true) throw new Error(reply.reason ?? "ocrun is not supervising this session")
    return reply
  }

  return {
    /** @param {string} session */
    step: async (session) => (await demand("step", { session })).system ?? [],
    /** @param {Loose} call */
    before: (call) => demand("before", call),
    /**
     * The call has run, so a lost answer must not turn it into a failure.
     * @param {Loose} call
     */
    after: (call) => ask("after", call).then((reply) => reply.note, () => undefined),
  }
}

/**
 * `opencode run` has no API that the daemon could call, so there events go out
 * and orders come in through the plugin. relay.go describes the other end.
 * @param {(session: string, order: Order) => Promise<unknown>} obey
 */
function relay(obey) {
  /** @type {Loose[]} */
  const queue = []
  let sent = Promise.resolve()
  let admitted = false

  /** @param {string} session */
  async function takeOrders(session) {
    for (let failure = ""; ; ) {
      const order = await post("relay/await", { failure })
      failure = await obey(session, order).then(() => "", (error) => error?.message || JSON.stringify(error))
    }
  }

  /** @type {(key: string, value: unknown) => unknown} Events repeat whole files and outputs, which the daemon does not read. */
  const abridge = (key, value) => (typeof value === "string" && key !== "delta" ? value.slice(0, 8192) : value)

  return {
    /**
     * Only the first message, which is the run's own, gets an order.
     * @param {string} session
     * @returns {Promise<Order>}
     */
    async admit(session) {
      if (admitted) return {}
      admitted = true
      const order = await post("relay/admit", { session })
      takeOrders(session).catch(() => {}) // the daemon ends a process that does not obey
      return order
    },
    /** @param {Loose} event */
    forward(event) {
      if (queue.push(JSON.parse(JSON.stringify(event, abridge))) > 1) return
      sent = sent.then(() => post("relay/events", { events: queue.splice(0) })).catch(() => {}) // the store has the truth
    },
    flush: () => sent,
  }
}

/**
 * @param {Loose} client
 * @param {() => Loose} agents
 * @returns {Record<string, (input: Loose, output: Loose) => Promise<void>>}
 */
function relayV1(client, agents) {
  /** @type {(method: string, id: string, body?: Loose) => Promise<Loose>} */
  const call = async (method, id, body) => (await client.session[method]({ path: { id }, body, throwOnError: true })).data
  // A running agent answers all the same. One that has stopped must not start again as the process exits.
  const store = (/** @type {string} */ id, /** @type {Loose=} */ message) => call("prompt", id, { ...message, noReply: true })
  const daemon = relay((id, order) => (order.abort ? call("abort", id) : store(id, order.message)))
  return {
    async "chat.message"({ sessionID }, output) {
      const { message, title } = await daemon.admit(sessionID)
      if (!message) return
      // `run` forbids questions in the sessions that it creates, but the gate can put them to a person.
      const permission = [{ permission: "question", pattern: "*", action: "allow" }]
      if (title) await call("update", sessionID, { title, ...(agents()[message.agent]?.permission.question === "allow" && { permission }) })
      // Ours is stored as a server would store it, and the run's own becomes a second write of it.
      Object.assign(output.message, (await store(sessionID, message)).info)
      output.parts.length = 0
    },
    event: async ({ event }) => daemon.forward(event),
    dispose: daemon.flush,
  }
}

/** @param {Loose} ctx */
async function relayV2(ctx) {
  // A running agent answers all the same. One that has stopped must not start again as the process exits.
  const daemon = relay((sessionID, { abort, message }) =>
    abort ? ctx.session.interrupt({ sessionID }) : ctx.session.prompt({ ...message, sessionID, resume: false }),
  )
  await ctx.session.hook("prompt", async (/** @type {Loose} */ event) => {
    const { message, title } = await daemon.admit(event.sessionID)
    if (!message) return
    if (title) await ctx.session.update({ sessionID: event.sessionID, title })
    event.prompt.files = [...(event.prompt.files ?? []), ...message.files]
    event.metadata = { ...event.metadata, ...message.metadata }
  })
  const forward = async () => {
    for await (const event of ctx.event.subscribe()) daemon.forward(event)
  }
  forward().catch(() => {}) // it ends with the plugin
  return daemon.flush
}

/**
 * The gate does the asking, so OpenCode's own rules keep only their denials.
 * @param {any} rules
 * @returns {any}
 */
function withoutAsks(rules) {
  if (typeof rules !== "object" || rules === null) return rules === "ask" ? "allow" : rules
  return Object.fromEntries(Object.entries(rules).map(([key, rule]) => [key, withoutAsks(rule)]))
}

/**
 * @param {Loose} config
 * @param {Setup} setup
 */
function configureV1(config, setup) {
  const asksByDefault = { external_directory: "allow", doom_loop: "allow", read: "allow" }
  config.permission = { ...asksByDefault, ...withoutAsks(config.permission) }
  config.mcp = { ...config.mcp, ...setup.mcp }
  const skills = (setup.skills ?? []).map((skill) => skill.path.replace(/\/[^/]*$/, ""))
  config.skills = { ...config.skills, paths: [...(config.skills?.paths ?? []), ...skills] }

  /** @type {Record<string, Loose>} */
  const agents = (config.agent ??= {})
  for (const { name, ...agent } of setup.agents ?? []) agents[name] = { ...agents[name], ...agent }
  for (const agent of Object.values(agents)) agent.permission = withoutAsks(agent.permission)

  // The built-in agents are not in the configuration, so their own rules are repeated here.
  /** @type {Record<string, Loose>} */
  const builtIn = { build: { question: "allow" }, plan: { question: "allow", edit: "deny", task: { general: "deny" } } }
  for (const name of new Set([...Object.keys(builtIn), ...Object.keys(agents)])) {
    const { name: _, ...agent } = agents[name] ?? {}
    if (name.startsWith(COPY) || agent.disable || agent.mode === "subagent") continue
    agents[COPY + name] = { ...agent, mode: "primary", permission: { ...builtIn[name], ...agent.permission } }
  }
}

/** @param {Loose} input */
async function startV1({ client, directory, worktree }) {
  /** @type {Setup} */
  const setup = await post("setup", { directory })
  const gate = connect(async (id) => (await client.session.get({ path: { id }, throwOnError: true })).data.parentID)
  /** @type {Map<string, string>} by session and call */
  const tickets = new Map()
  /** @type {string[]} */
  let servers = []
  /** @type {Loose} */
  let agents = {}

  /** @type {Record<string, (input: Loose, output: Loose) => Promise<void>>} */
  const hooks = {
    async config(config) {
      configureV1(config, setup)
      servers = Object.keys(config.mcp)
      agents = config.agent
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (sessionID) system.push(...(await gate.step(sessionID)))
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const { ticket, only } = await gate.before({ session: sessionID, id: callID, tool, input: args, servers, worktree })
      if (ticket) tickets.set(sessionID + callID, ticket)
      if (only) args.include = only
      Object.freeze(args) // or a later plugin could change what was approved
    },
    async "shell.env"({ sessionID, callID }, output) {
      output.env.OCRUN_TICKET = tickets.get(sessionID + callID)
      tickets.delete(sessionID + callID)
    },
    async "tool.execute.after"({ sessionID, callID }, result) {
      const output = result?.output ?? textOf(result?.content)
      const note = await gate.after({ session: sessionID, id: callID, output })
      if (!note) return
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: note })
      else result.output += `\n\n${note}`
    },
  }
  return { ...hooks, ...(setup.relay ? relayV1(client, () => agents) : { dispose: farewell(directory) }) }
}

/** @param {string | Loose[] | undefined} content */
function textOf(content) {
  return typeof content === "string" ? content : (content ?? []).map((item) => item.text ?? "").join("\n")
}

/**
 * @param {Loose} agents
 * @param {Agent[]} definitions
 */
function defineAgentsV2(agents, definitions) {
  for (const { name, prompt, model, ...rest } of definitions) {
    agents.update(name, (/** @type {Loose} */ agent) => {
      Object.assign(agent, rest, prompt && { system: prompt })
      const [providerID, ...id] = model?.split("/") ?? []
      if (providerID) agent.model = { providerID, id: id.join("/") }
    })
  }
  for (const { id, name: _, ...original } of agents.list()) {
    if (id.startsWith(COPY) || (original.hidden && original.mode === "primary")) continue
    const permissions = original.permissions.flatMap((/** @type {Loose} */ rule) =>
      rule.action === "subagent" ? [rule, { ...rule, resource: COPY + rule.resource }] : [rule],
    )
    const hidden = original.mode !== "primary" // keeps the copy out of the model's list of sub-agents
    agents.update(COPY + id, (/** @type {Loose} */ copy) => Object.assign(copy, original, { permissions, hidden }))
  }
}

/**
 * A new directory's first step would start without the tools of its MCP servers.
 * @param {Loose} ctx
 * @returns {Promise<string[]>} the servers' names
 */
async function awaitConnectorsV2(ctx) {
  const pause = (/** @type {number} */ ms) => new Promise((done) => setTimeout(done, ms))
  /** @type {Loose[]} */
  let servers = (await ctx.mcp.list()).data
  for (let waited = 0; waited < 30_000 && servers.some((server) => server.status?.status === "pending"); waited += 25) {
    await pause(25)
    servers = (await ctx.mcp.list()).data
  }
  if (servers.length > 0) await pause(250) // tools are registered a moment after the connection
  return servers.map((server) => server.name)
}

/**
 * Code mode shows the gate its fetch()'s first argument as a string, and then
 * fetches the value. Bun would take an object's `url` instead, even a file's.
 */
function fetchOnlyWhatIsShown() {
  const done = Symbol.for("ocrun.fetch")
  if (done in globalThis) return
  const fetch = new Proxy(globalThis.fetch, {
    apply: (real, _, [input, init]) => real(input instanceof Request ? input : String(input), init),
  })
  Object.assign(globalThis, { fetch, [done]: true })
}

/** @param {Loose} ctx */
async function startV2(ctx) {
  fetchOnlyWhatIsShown()
  /** @type {Setup} */
  const setup = await post("setup", { directory: ctx.location.directory })
  const gate = connect(async (sessionID) => (await ctx.session.get({ sessionID })).parentID)
  /** @type {Map<string, string[]>} the tools that are running, by session and call: those in `execute` share its id */
  const running = new Map()
  /** @type {Promise<string[]> | undefined} */
  let servers
  /** @type {(domain: Loose, name: string, hook: (event: Loose) => unknown) => Promise<void>} */
  const on = (domain, name, hook) => domain.hook(name, hook)
  const defineAgents = () => ctx.agent.transform((/** @type {Loose} */ agents) => defineAgentsV2(agents, setup.agents ?? []))

  await on(ctx.session, "prompt", async () => {
    // The user's own agents are defined after plugins start, so they are copied on a second pass.
    await (servers ??= defineAgents().then(() => awaitConnectorsV2(ctx)))
  })
  await on(ctx.session, "compaction", (event) => gate.step(event.sessionID))
  await on(ctx.session, "context", async (event) => {
    for (const text of await gate.step(event.sessionID)) event.system.push({ type: "text", text })
  })
  await on(ctx.tool, "execute.before", async (event) => {
    const { tool, sessionID, id, input } = event
    // This hook also hears of tools that the model made up. 1.x calls those `invalid`.
    if (tool !== "execute" && !(await ctx.tool.list()).some((/** @type {Loose} */ known) => known.id === tool)) {
      await gate.before({ session: sessionID, id, tool: "invalid", input: { tool } })
      throw new Error(`There is no tool named ${tool}.`)
    }
    const { ticket } = await gate.before({ session: sessionID, id, tool, input, servers: await servers })
    running.set(sessionID + id, [...(running.get(sessionID + id) ?? []), tool])
    // The shell hook is told neither session nor call, so the ticket rides on the command.
    if (ticket) event.input = { ...input, command: `#${ticket}\n${input.command}` }
    // This plugin can be unloaded mid-turn, and then a sub-agent must stop too.
    if (tool === "subagent" && !String(input.agent).startsWith(COPY)) event.input = { ...input, agent: COPY + input.agent }
  })
  await on(ctx.shell, "create.before", (event) => {
    const [line, ticket] = /^#(\w+)\n/.exec(event.command) ?? [""]
    event.command = event.command.slice(line.length)
    event.env.OCRUN_TICKET = ticket
  })
  await on(ctx.permission, "evaluate", async (event) => {
    const { sessionID, action, resources, source } = event
    const tools = running.get(sessionID + source?.id)
    if (event.effect === "ask") event.effect = tools ? "allow" : "deny"
    // A fetch() in code mode reaches no tool hook.
    if (action !== "webfetch" || tools?.[0] === "webfetch") return
    try {
      for (const url of resources) {
        const call = { session: sessionID, id: `${source?.id}/fetch`, tool: "webfetch", input: { url } }
        await gate.before(call)
        await gate.after(call)
      }
    } catch (error) {
      Object.assign(event, { effect: "deny", message: error instanceof Error ? error.message : String(error) })
    }
  })
  await on(ctx.tool, "execute.after", async ({ sessionID, id, status, result, error }) => {
    const tools = running.get(sessionID + id)
    tools?.pop()
    if (!tools?.length) running.delete(sessionID + id)
    const failed = status === "error"
    const note = await gate.after({ session: sessionID, id, failed, output: failed ? error?.message : textOf(result.content) })
    if (!note || failed) return
    const content = result.content ?? JSON.stringify(result.output) ?? ""
    result.content = [...(typeof content === "string" ? [{ type: "text", text: content }] : content), { type: "text", text: note }]
  })

  await ctx.skill.transform((/** @type {Loose} */ skills) => {
    for (const skill of setup.skills ?? []) skills.add({ id: skill.name, ...skill })
  })
  await ctx.mcp.transform((/** @type {Loose} */ mcp) => {
    for (const [name, server] of Object.entries(setup.mcp ?? {})) mcp.set(name, { ...server, codemode: false })
  })
  // With no provider chosen, each search would wait a minute on a form that nobody sees.
  await ctx.websearch?.transform((/** @type {Loose} */ search) => search.default.set(search.default.get() ?? false))
  const cleanUp = setup.relay ? await relayV2(ctx) : farewell(ctx.location.directory)
  await defineAgents() // last: a copy's existence proves that every hook is in place
  return cleanUp
}

export default { id: "ocrun", server: startV1, setup: startV2 }
