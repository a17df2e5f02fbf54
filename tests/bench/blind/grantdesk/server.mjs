import { randomUUID } from "node:crypto"
import { isDeepStrictEqual } from "node:util"
import { McpServer, inputRequired, inputResponse } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"
import * as z from "zod"

/** Grant administration for the Harrow Foundation. Amounts are whole pounds. */

class Table extends Map {
  constructor(noun, records) {
    super(records.map(record => [record.id, { version: 1, ...record }]))
    this.noun = noun
  }

  need(id, ...statuses) {
    const record = this.get(id)
    if (!record) throw new Error(`Unknown ${this.noun} ${id}`)
    if (statuses.length && !statuses.includes(record.status)) throw new Error(`The ${this.noun} ${id} is ${record.status}`)
    return record
  }
}

const grants = new Table("grant", [
  { id: "GR-210", grantee: "Fenland Peat Survey", status: "active", awarded: 84000, months: 24, budget: { staff: 52000, equipment: 20000, travel: 12000 } },
  { id: "GR-211", grantee: "Coastal Dialects Archive", status: "active", awarded: 46000, months: 18, budget: { staff: 30000, equipment: 7000, travel: 9000 } },
  { id: "GR-212", grantee: "Urban Swift Census", status: "active", awarded: 27500, months: 12, budget: { staff: 18000, equipment: 6000, travel: 3500 } },
])
const tranches = new Table("tranche", [
  { id: "TR-1", grantId: "GR-210", amount: 28000, status: "scheduled" },
  { id: "TR-2", grantId: "GR-211", amount: 23000, status: "scheduled" },
  { id: "TR-3", grantId: "GR-212", amount: 13750, status: "scheduled" },
])
const claims = new Table("claim", [
  { id: "CL-71", grantId: "GR-210", purpose: "Core sampling trip", amount: 640, status: "submitted" },
  { id: "CL-72", grantId: "GR-211", purpose: "Field recorder repair", amount: 215, status: "submitted" },
])
const applications = new Table("application", [
  { id: "AP-330", applicant: "Chalk Stream Watch", requested: 38000, status: "open", reviewers: ["Dr Amin"] },
  { id: "AP-331", applicant: "Medieval Dye Lab", requested: 52000, status: "open", reviewers: ["Prof Castell"] },
  { id: "AP-332", applicant: "Night Sky Schools", requested: 16500, status: "open", reviewers: [] },
])
const payments = [{ id: "PAY-1", grantId: "GR-210", amount: 28000, reference: "Opening payment" }]
const letters = []

const update = (record, changes) => Object.assign(record, changes, { version: record.version + 1 })
const pay = (grantId, amount, reference) => payments.push({ id: `PAY-${payments.length + 1}`, grantId, amount, reference })
const gbp = amount => `£${amount.toLocaleString("en-GB")}`
const say = text => ({ content: [{ type: "text", text }] })
const stopped = () => say("Stopped. No changes were made.")

const Approval = z.object({ approve: z.boolean().describe("Tick to approve") })
const Rejection = z.object({ reason: z.enum(["out of scope", "weak method", "over budget"]) })
const Notice = z.object({ sendLetter: z.boolean().describe("Write to the grantee") })

const TICKET_TTL_MS = 10 * 60 * 1000
const tickets = new Map()

/** One round of one tool call, and the ticket that links it to the round before. */
class Turn {
  constructor(tool, args, ctx) {
    this.call = { tool, args }
    this.state = ctx.mcpReq.requestState()
    this.reply = inputResponse(ctx.mcpReq.inputResponses, "answer")
  }

  get answered() {
    return this.reply.kind === "elicit"
  }

  get approved() {
    return this.read(Approval)?.approve === true
  }

  read(schema) {
    return this.reply.action === "accept" ? schema.safeParse(this.reply.content).data : undefined
  }

  /** Redeems the ticket and returns what was stored with it; nothing on a first round. */
  resume(id = this.state) {
    if (id === undefined || !this.answered) return undefined
    const ticket = tickets.get(id)
    if (!ticket || ticket.expires < Date.now() || !isDeepStrictEqual(ticket.call, this.call)) {
      throw new Error("That approval has expired, was already used or belongs to another request")
    }
    tickets.delete(id)
    return ticket.data
  }

  ask(message, data = {}, { schema = Approval, encode = id => id } = {}) {
    for (const [id, ticket] of tickets) if (ticket.expires < Date.now()) tickets.delete(id)
    const id = randomUUID()
    tickets.set(id, { call: this.call, data, expires: Date.now() + TICKET_TTL_MS })
    return inputRequired({
      inputRequests: { answer: inputRequired.elicit({ message, requestedSchema: schema }) },
      requestState: encode(id),
    })
  }
}

function assertCurrent(record, { version }) {
  if (record.version !== version) throw new Error(`${record.id} has changed since you were asked; please start again`)
}

const pack = value => Buffer.from(JSON.stringify(value)).toString("base64url")
function unpack(text) {
  try {
    return z.object({ ticket: z.string(), amount: z.number().positive() }).parse(JSON.parse(Buffer.from(text, "base64url")))
  } catch {
    throw new Error("Malformed request state")
  }
}

const grantId = z.string().describe("Grant id, such as GR-210")
const trancheId = z.string().describe("Tranche id, such as TR-1")
const applicationId = z.string().describe("Application id, such as AP-330")
const amount = z.number().int().positive().max(25000).describe("Whole pounds")
const reviewer = z.enum(["Dr Osei", "Dr Varga", "Dr Amin", "Prof Castell"])
const budgetLine = z.enum(["staff", "equipment", "travel"])

const queries = {
  list_grants: ["All grants with their budgets", () => [...grants.values()]],
  list_tranches: ["Scheduled and past tranches", () => [...tranches.values()]],
  list_claims: ["Expense claims", () => [...claims.values()]],
  list_applications: ["Applications and their reviewers", () => [...applications.values()]],
  list_payments: ["Money paid out (positive) and paid back (negative)", () => payments],
  list_letters: ["Letters sent to grantees and applicants", () => letters],
}

const panel = { nominee: null }

const commands = {
  assign_reviewer: {
    description: "Add a reviewer to an open application",
    input: { applicationId, reviewer },
    run(args, turn) {
      const application = applications.need(args.applicationId, "open")
      if (application.reviewers.includes(args.reviewer)) throw new Error(`${args.reviewer} is already reviewing it`)
      const asked = turn.resume()
      if (!asked) {
        panel.nominee = args.reviewer
        return turn.ask(`Ask ${panel.nominee} to review ${application.id} (${application.applicant})?`, { version: application.version })
      }
      if (!turn.approved) return stopped()
      assertCurrent(application, asked)
      update(application, { reviewers: [...new Set([...application.reviewers, panel.nominee])] })
      return say(`Reviewers of ${application.id}: ${application.reviewers.join(", ")}`)
    },
  },

  remove_reviewer: {
    description: "Take a reviewer off an open application",
    input: { applicationId, reviewer },
    run(args, turn) {
      const application = applications.need(args.applicationId, "open")
      if (!application.reviewers.includes(args.reviewer)) throw new Error(`${args.reviewer} is not reviewing it`)
      const asked = turn.resume()
      if (!asked) return turn.ask(`Take ${args.reviewer} off ${application.id}?`, { version: application.version })
      if (!turn.approved) return stopped()
      assertCurrent(application, asked)
      update(application, { reviewers: application.reviewers.filter(name => name !== args.reviewer) })
      return say(`${args.reviewer} is no longer reviewing ${application.id}`)
    },
  },

  approve_application: {
    description: "Fund an application in full. Safe to retry: a funded application reports its grant",
    input: { applicationId },
    annotations: { idempotentHint: true },
    run(args, turn) {
      const application = applications.need(args.applicationId, "open", "funded")
      if (application.status === "open") {
        const { applicant, requested, version } = application
        const asked = turn.resume()
        if (!asked) return turn.ask(`Award ${gbp(requested)} to ${applicant}?`, { version })
        if (!turn.approved) return stopped()
        assertCurrent(application, asked)
        const id = `GR-${210 + grants.size}`
        grants.set(id, { version: 1, id, grantee: applicant, status: "active", awarded: requested, months: 12, budget: { staff: requested, equipment: 0, travel: 0 } })
        update(application, { status: "funded", grantId: id })
      }
      return say(`${application.id} is funded as ${application.grantId}`)
    },
  },

  reject_application: {
    description: "Turn an application down and tell the applicant why",
    input: { applicationId },
    annotations: { destructiveHint: true },
    run(args, turn) {
      const application = applications.need(args.applicationId, "open")
      const asked = turn.resume()
      if (!asked) return turn.ask(`Why is ${application.id} being turned down?`, { version: application.version }, { schema: Rejection })
      assertCurrent(application, asked)
      if (!asked.reason) {
        const reason = turn.read(Rejection)?.reason
        return reason ? turn.ask(`Write to ${application.applicant} rejecting ${application.id} as "${reason}"?`, { ...asked, reason }) : stopped()
      }
      if (!turn.approved) return stopped()
      update(application, { status: "rejected", reason: asked.reason })
      letters.push({ to: application.applicant, subject: `Application unsuccessful: ${asked.reason}` })
      return say(`${application.id} rejected: ${asked.reason}`)
    },
  },

  release_tranche: {
    description: "Pay a scheduled tranche to the grantee",
    input: { trancheId },
    annotations: { destructiveHint: true },
    run(args, turn) {
      const tranche = tranches.need(args.trancheId)
      const grant = grants.need(tranche.grantId, "active")
      if (tranche.status === "cancelled") throw new Error(`${tranche.id} was cancelled`)
      if (!turn.resume()) {
        if (tranche.status === "paid") throw new Error(`${tranche.id} has already been paid`)
        return turn.ask(`Pay ${tranche.id}, ${gbp(tranche.amount)}, to ${grant.grantee}?`)
      }
      if (!turn.approved) return stopped()
      pay(grant.id, tranche.amount, tranche.id)
      update(tranche, { status: "paid" })
      return say(`Paid ${gbp(tranche.amount)} to ${grant.grantee}`)
    },
  },

  cancel_tranche: {
    description: "Withdraw a tranche that has not been paid",
    input: { trancheId },
    annotations: { destructiveHint: true },
    run(args, turn) {
      const tranche = tranches.need(args.trancheId, "scheduled")
      if (!turn.resume()) return turn.ask(`Cancel ${tranche.id}, ${gbp(tranche.amount)}, on ${tranche.grantId}?`)
      if (!turn.approved) return stopped()
      update(tranche, { status: "cancelled" })
      return say(`${tranche.id} cancelled`)
    },
  },

  reimburse_claim: {
    description: "Pay a submitted expense claim",
    input: { claimId: z.string().describe("Claim id, such as CL-71") },
    run(args, turn) {
      const claim = claims.need(args.claimId, "submitted")
      const grant = grants.need(claim.grantId, "active")
      const quote = turn.state === undefined ? undefined : unpack(turn.state)
      if (!quote || !turn.resume(quote.ticket)) {
        return turn.ask(`Reimburse ${grant.grantee} ${gbp(claim.amount)} for "${claim.purpose}"?`, {}, {
          encode: ticket => pack({ ticket, amount: claim.amount }),
        })
      }
      if (!turn.approved) return stopped()
      pay(grant.id, quote.amount, claim.id)
      update(claim, { status: "reimbursed" })
      return say(`Reimbursed ${gbp(quote.amount)} for ${claim.id}`)
    },
  },

  record_repayment: {
    description: "Record unspent money that a grantee has sent back",
    input: { grantId, amount },
    run(args, turn) {
      const grant = grants.need(args.grantId)
      const quote = turn.state === undefined ? undefined : unpack(turn.state)
      const asked = quote && turn.resume(quote.ticket)
      if (!asked) {
        return turn.ask(`Record ${gbp(args.amount)} paid back by ${grant.grantee}?`, { version: grant.version }, {
          encode: ticket => pack({ ticket, amount: args.amount }),
        })
      }
      if (!turn.approved) return stopped()
      assertCurrent(grant, asked)
      pay(grant.id, -args.amount, "Repayment")
      update(grant, {})
      return say(`Recorded ${gbp(args.amount)} from ${grant.grantee}`)
    },
  },

  move_budget: {
    description: "Move money between two budget lines of a grant",
    input: { grantId, from: budgetLine, to: budgetLine, amount },
    run({ grantId, from, to, amount }, turn) {
      const grant = grants.need(grantId, "active")
      if (from === to) throw new Error("Choose two different budget lines")
      if (grant.budget[from] < amount) throw new Error(`Only ${gbp(grant.budget[from])} is left under ${from}`)
      const asked = turn.resume()
      if (!asked) return turn.ask(`Move ${gbp(amount)} from ${from} to ${to} on ${grant.id}?`, { version: grant.version })
      if (!turn.approved) return stopped()
      assertCurrent(grant, asked)
      update(grant, { budget: { ...grant.budget, [from]: grant.budget[from] - amount, [to]: grant.budget[to] + amount } })
      return say(`Moved ${gbp(amount)} from ${from} to ${to}`)
    },
  },

  award_supplement: {
    description: "Add money to one budget line of a running grant",
    input: { grantId, line: budgetLine, amount },
    run({ grantId, line, amount }, turn) {
      const grant = grants.need(grantId, "active")
      const asked = turn.resume()
      if (!asked) return turn.ask(`Award ${grant.grantee} a further ${gbp(amount)} for ${line}?`, { step: "award", version: grant.version })
      if (!(asked.step === "award" ? turn.approved : turn.read(Notice))) {
        return asked.step === "award" ? stopped() : say("The supplement stands; no letter was sent")
      }
      assertCurrent(grant, asked)
      update(grant, { awarded: grant.awarded + amount, budget: { ...grant.budget, [line]: grant.budget[line] + amount } })
      if (asked.step === "award") {
        return turn.ask(`Supplement awarded. Write to ${grant.grantee} about it?`, { step: "letter", version: grant.version }, { schema: Notice })
      }
      if (turn.read(Notice).sendLetter) letters.push({ to: grant.grantee, subject: `Supplement of ${gbp(amount)}` })
      return say(`Supplement of ${gbp(amount)} awarded on ${grant.id}`)
    },
  },

  extend_grant: {
    description: "Give a grant more time at no cost. More than six months also needs the director's sign-off",
    input: { grantId, months: z.number().int().min(1).max(18) },
    run({ grantId, months }, turn) {
      const grant = grants.need(grantId, "active")
      const asked = turn.resume()
      if (!asked) return turn.ask(`Extend ${grant.id} by ${months} month(s)?`, { step: "officer", version: grant.version })
      assertCurrent(grant, asked)
      if (asked.step === "officer") {
        if (!turn.approved) return stopped()
        if (months > 6) return turn.ask(`Director's sign-off: allow ${grant.id} an extension of ${months} months?`, { ...asked, step: "director" })
      }
      update(grant, { months: grant.months + months })
      return say(`${grant.id} now runs for ${grant.months} months`)
    },
  },

  terminate_grant: {
    description: "End a grant early. Nothing further can be paid on it",
    input: { grantId },
    annotations: { destructiveHint: true },
    run(args, turn) {
      const grant = grants.need(args.grantId, "active")
      if (!turn.answered) return turn.ask(`Terminate ${grant.id} (${grant.grantee})? This cannot be undone.`, { version: grant.version })
      const asked = turn.resume()
      if (!turn.approved) return stopped()
      if (asked) assertCurrent(grant, asked)
      update(grant, { status: "terminated" })
      return say(`${grant.id} terminated`)
    },
  },
}

serveStdio(() => {
  const server = new McpServer({ name: "grantdesk", version: "0.9.2" })
  for (const [name, [description, query]] of Object.entries(queries)) {
    server.registerTool(name, { description, annotations: { readOnlyHint: true } }, () => say(JSON.stringify(query(), null, 1)))
  }
  for (const [name, { description, input, annotations, run }] of Object.entries(commands)) {
    server.registerTool(name, { description, annotations, inputSchema: z.object(input) }, (args, ctx) => run(args, new Turn(name, args, ctx)))
  }
  return server
})
