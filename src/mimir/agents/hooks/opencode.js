// Written by `mimir connect opencode`, which replaces this file. It passes OpenCode's events to `mimir hook`.
import { execFile } from "node:child_process"

const [program, ...args] = COMMAND
const TOOLS = /^(bash|read|edit|multiedit|write|patch|apply_patch|mimir_memory_(read|write|edit))$/

export const Mimir = async ({ client, directory }) => {
  const sessions = new Map()

  // Resolves to the text for the model. Whatever goes wrong, that is an empty one.
  const hook = (name, fields) =>
    new Promise((resolve) => {
      const child = execFile(program, args, { cwd: directory, timeout: 30_000 }, (_, output) => {
        try {
          resolve(JSON.parse(output).hookSpecificOutput.additionalContext)
        } catch {
          resolve("")
        }
      })
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ hook_event_name: name, cwd: directory, ...fields }))
    }).catch(() => "")

  const start = async (id) => {
    const parent = (await client.session.get({ path: { id } }).catch(() => null))?.data?.parentID
    const ids = parent ? { session_id: parent, agent_id: id } : { session_id: id }
    return { ids, digest: await hook(parent ? "SubagentStart" : "SessionStart", ids) }
  }
  const session = (id) => sessions.get(id) ?? sessions.set(id, start(id)).get(id)

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const digest = sessionID && (await session(sessionID)).digest
      if (digest) system.push(digest)
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length) return
      const prompt = typed.map((part) => part.text).join("\n")
      const text = await hook("UserPromptSubmit", { ...(await session(sessionID)).ids, prompt })
      // Parts are shown in the order of their ids.
      const id = `${parts.at(-1).id}m`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.after": async ({ tool, sessionID, args: tool_input }, result) => {
      if (!TOOLS.test(tool)) return
      const tool_response = tool === "bash" ? { output: result.output, exit_code: result.metadata?.exit } : {}
      const text = await hook("PostToolUse", { ...(await session(sessionID)).ids, tool_name: tool, tool_input, tool_response })
      if (text && typeof result.output === "string") result.output += `\n\n${text}`
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await hook("PreCompact", (await session(sessionID)).ids)
    },
  }
}
