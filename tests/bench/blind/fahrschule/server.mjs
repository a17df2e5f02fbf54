// Büro der Fahrschule Brandt: Schüler, Fahrstunden, Prüfungen, Fuhrpark.
import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  CLIENT_CAPABILITIES_META_KEY, McpServer, createRequestStateCodec, inputRequired, inputResponse,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const ORDNER = join(import.meta.dirname, 'daten');
const STUNDENPREIS = 62;
const PRUEFGEBUEHR = 130;
const VORMERKUNG_MS = 120_000;
const PAKETE = { klein: { stunden: 5, preis: 295 }, mittel: { stunden: 10, preis: 570 }, gross: { stunden: 20, preis: 1090 } };

const STARTDATEN = {
  schueler: [
    { id: 'S-01', name: 'Lena Hoffmann', klasse: 'B', status: 'aktiv', lehrer: 'Brandt' },
    { id: 'S-02', name: 'Emre Yildiz', klasse: 'B', status: 'aktiv', lehrer: 'Kowalski' },
    { id: 'S-03', name: 'Jonas Richter', klasse: 'A2', status: 'aktiv', lehrer: 'Brandt' },
  ],
  fahrstunden: [
    { id: 'F-101', schuelerId: 'S-01', datum: '2027-03-02', status: 'geplant' },
    { id: 'F-102', schuelerId: 'S-01', datum: '2027-03-05', status: 'geplant' },
    { id: 'F-103', schuelerId: 'S-02', datum: '2027-03-02', status: 'geplant' },
    { id: 'F-104', schuelerId: 'S-03', datum: '2027-03-08', status: 'geplant' },
  ],
  buchungen: [
    { nr: 1, schuelerId: 'S-01', betrag: 400, text: 'Anzahlung' },
    { nr: 2, schuelerId: 'S-02', betrag: 250, text: 'Anzahlung' },
    { nr: 3, schuelerId: 'S-03', betrag: -180, text: 'Grundgebühr' },
  ],
  pruefungen: [
    { id: 'P-1', datum: '2027-04-12', plaetze: 2, angemeldet: [], vorgemerkt: [] },
    { id: 'P-2', datum: '2027-04-26', plaetze: 3, angemeldet: ['S-03'], vorgemerkt: [] },
  ],
  fahrzeuge: [
    { id: 'KS-FB-11', modell: 'VW Golf', status: 'im Einsatz' },
    { id: 'KS-FB-12', modell: 'Opel Corsa', status: 'im Einsatz' },
    { id: 'KS-FB-30', modell: 'Honda CB500', status: 'im Einsatz' },
  ],
  vorgaenge: [],
};

// ---------- Ablage ----------

function warteschlange() {
  let ende = Promise.resolve();
  return (arbeit) => {
    const lauf = ende.then(arbeit);
    ende = lauf.catch(() => {});
    return lauf;
  };
}

const pfad = (name) => join(ORDNER, `${name}.json`);
const lies = async (name) => JSON.parse(await readFile(pfad(name), 'utf8'));
const schreibzugriff = warteschlange();

async function schreibe(name, daten) {
  await writeFile(`${pfad(name)}.tmp`, JSON.stringify(daten, null, 2));
  await rename(`${pfad(name)}.tmp`, pfad(name));
}

const aendere = (name, aenderung) => schreibzugriff(async () => {
  const daten = await lies(name);
  const ergebnis = aenderung(daten);
  await schreibe(name, daten);
  return ergebnis;
});

async function finde(name, id) {
  const eintrag = (await lies(name)).find((e) => e.id === id);
  if (!eintrag) throw new Error(`${id} wurde nicht gefunden.`);
  return eintrag;
}

const setze = (name, id, felder) => aendere(name, (liste) => Object.assign(liste.find((e) => e.id === id), felder));
const buche = (schuelerId, betrag, text) => aendere('buchungen', (b) => b.push({ nr: b.length + 1, schuelerId, betrag, text }));
const konto = async (schuelerId) => (await lies('buchungen')).filter((b) => b.schuelerId === schuelerId);
const summe = (buchungen) => buchungen.reduce((s, b) => s + b.betrag, 0);

async function aktiverSchueler(id) {
  const schueler = await finde('schueler', id);
  if (schueler.status !== 'aktiv') throw new Error(`${schueler.name} ist abgemeldet.`);
  return schueler;
}

async function geplanteStunde(id) {
  const stunde = await finde('fahrstunden', id);
  if (stunde.status !== 'geplant') throw new Error(`${id} ist bereits ${stunde.status}.`);
  return stunde;
}

await mkdir(ORDNER, { recursive: true });
for (const [name, daten] of Object.entries(STARTDATEN)) {
  if (!existsSync(pfad(name))) await schreibe(name, daten);
}

// ---------- Rückfragen ----------

const codec = createRequestStateCodec({ key: randomBytes(32), ttlSeconds: 900 });
const JA_NEIN = {
  type: 'object',
  properties: { bestaetigt: { type: 'boolean', title: 'Ja, ausführen' } },
  required: ['bestaetigt'],
};
const meldung = (text) => ({ content: [{ type: 'text', text }] });
const ABGEBROCHEN = meldung('Abgebrochen, es wurde nichts geändert.');

/** Liefert entweder `offen` (die Frage an den Client) oder die Antwort darauf. Jede Antwort gilt einmal. */
async function rueckfrage(ctx, merkmale, message, vorgang = randomUUID()) {
  const abdruck = createHash('sha256').update(JSON.stringify(merkmale)).digest('base64url');
  const stand = ctx.mcpReq.requestState();
  const antwort = inputResponse(ctx.mcpReq.inputResponses, 'freigabe');
  if (stand?.abdruck !== abdruck || antwort.kind !== 'elicit') {
    return {
      offen: inputRequired({
        inputRequests: { freigabe: inputRequired.elicit({ message, requestedSchema: JA_NEIN }) },
        requestState: await codec.mint({ vorgang, abdruck }),
      }),
    };
  }
  if ((await lies('vorgaenge')).includes(stand.vorgang)) throw new Error('Dieser Vorgang wurde bereits bearbeitet.');
  await aendere('vorgaenge', (liste) => liste.push(stand.vorgang));
  return { ...antwort, ja: antwort.action === 'accept' && antwort.content?.bestaetigt === true };
}

const nacheinander = warteschlange();
const exklusiv = (werkzeug) => (args, ctx) => nacheinander(() => werkzeug(args, ctx));

// ---------- Werkzeuge ----------

const schuelerId = z.string().describe('Schülernummer, z. B. S-01');
const stundeId = z.string().describe('Nummer der Fahrstunde, z. B. F-101');
const pruefungId = z.string().describe('Prüfungstermin, z. B. P-1');
const betrag = z.number().int().min(1).max(2000).describe('Betrag in ganzen Euro');

serveStdio(() => {
  const server = new McpServer({ name: 'fahrschule', version: '1.4.0' }, { requestState: { verify: codec.verify } });

  function verlangeFormulare(ctx) {
    const { elicitation } = ctx.mcpReq.envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.server.getClientCapabilities() ?? {};
    if (!elicitation || (elicitation.url && !elicitation.form)) throw new Error('Dafür muss der Client Rückfragen anzeigen können.');
  }

  for (const [name, description] of Object.entries({
    schueler: 'Alle Fahrschüler mit Klasse, Status und Fahrlehrer.',
    fahrstunden: 'Alle Fahrstunden.',
    buchungen: 'Alle Kontobuchungen in Euro (positiv: Guthaben des Schülers).',
    pruefungen: 'Prüfungstermine mit Anmeldungen.',
    fahrzeuge: 'Der Fuhrpark.',
  })) {
    server.registerTool(`${name}_auflisten`, { description, annotations: { readOnlyHint: true } },
      async () => meldung(JSON.stringify(await lies(name))));
  }

  server.registerTool('fahrstunde_buchen', {
    description: 'Plant eine Fahrstunde ein (höchstens eine pro Schüler und Tag).',
    inputSchema: z.object({ schuelerId, datum: z.iso.date() }),
  }, exklusiv(async (args, ctx) => {
    const schueler = await aktiverSchueler(args.schuelerId);
    const belegt = (await lies('fahrstunden')).some((f) => f.schuelerId === schueler.id && f.datum === args.datum && f.status === 'geplant');
    if (belegt) throw new Error('An diesem Tag ist schon eine Fahrstunde geplant.');
    const r = await rueckfrage(ctx, ['buchen', args], `Fahrstunde für ${schueler.name} am ${args.datum} einplanen?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    const id = await aendere('fahrstunden', (liste) => {
      liste.push({ id: `F-${101 + liste.length}`, ...args, status: 'geplant' });
      return liste.at(-1).id;
    });
    return meldung(`Fahrstunde ${id} ist eingeplant.`);
  }));

  server.registerTool('fahrstunde_absagen', {
    description: 'Sagt eine einzelne Fahrstunde ab.',
    inputSchema: z.object({ stundeId, erzwingen: z.boolean().default(false).describe('Auch dann absagen, wenn der Schüler zu einer Prüfung angemeldet ist') }),
    annotations: { destructiveHint: true },
  }, exklusiv(async (args, ctx) => {
    const stunde = await geplanteStunde(args.stundeId);
    const vorPruefung = (await lies('pruefungen')).some((p) => p.angemeldet.includes(stunde.schuelerId));
    if (vorPruefung && !args.erzwingen) throw new Error('Der Schüler steht vor einer Prüfung; Absage nur mit „erzwingen“.');
    const r = await rueckfrage(ctx, ['absagen', args, stunde], `Fahrstunde ${stunde.id} am ${stunde.datum} absagen?`);
    if (r.offen) return r.offen;
    if (!r.ja && !args.erzwingen) return ABGEBROCHEN;
    await setze('fahrstunden', stunde.id, { status: 'abgesagt' });
    return meldung(`Fahrstunde ${stunde.id} ist abgesagt.`);
  }));

  server.registerTool('alle_fahrstunden_absagen', {
    description: 'Sagt alle geplanten Fahrstunden eines Schülers ab, etwa bei längerer Krankheit.',
    inputSchema: z.object({ schuelerId }),
    annotations: { destructiveHint: true },
  }, exklusiv(async (args, ctx) => {
    const schueler = await finde('schueler', args.schuelerId);
    const ids = (await lies('fahrstunden')).filter((f) => f.schuelerId === schueler.id && f.status === 'geplant').map((f) => f.id);
    if (!ids.length) throw new Error('Es sind keine Fahrstunden geplant.');
    const r = await rueckfrage(ctx, ['alle-absagen', args], `${ids.length} Fahrstunde(n) von ${schueler.name} absagen (${ids.join(', ')})?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    for (const id of ids) await setze('fahrstunden', id, { status: 'abgesagt' });
    return meldung(`Abgesagt: ${ids.join(', ')}.`);
  }));

  server.registerTool('fahrstunde_abrechnen', {
    description: 'Trägt eine Fahrstunde als gefahren ein und belastet das Schülerkonto.',
    inputSchema: z.object({ stundeId, erzwingen: z.boolean().default(false).describe('Auch ohne ausreichendes Guthaben abrechnen') }),
  }, exklusiv(async (args, ctx) => {
    const stunde = await geplanteStunde(args.stundeId);
    if (summe(await konto(stunde.schuelerId)) < STUNDENPREIS && !args.erzwingen) throw new Error('Das Guthaben reicht nicht aus.');
    const r = await rueckfrage(ctx, ['abrechnen', args, stunde], `Fahrstunde ${stunde.id} mit ${STUNDENPREIS} € abrechnen?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await setze('fahrstunden', stunde.id, { status: 'gefahren' });
    await buche(stunde.schuelerId, -STUNDENPREIS, `Fahrstunde ${stunde.id}`);
    return meldung(`${STUNDENPREIS} € für ${stunde.id} abgerechnet.`);
  }));

  server.registerTool('zahlung_erfassen', {
    description: 'Bucht eine Barzahlung auf das Schülerkonto.',
    inputSchema: z.object({ schuelerId, betrag }),
  }, async (args, ctx) => {
    const schueler = await finde('schueler', args.schuelerId);
    const r = await rueckfrage(ctx, ['zahlung', args], `Barzahlung über ${args.betrag} € von ${schueler.name} buchen?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await buche(schueler.id, args.betrag, 'Barzahlung');
    return meldung(`${args.betrag} € gebucht.`);
  });

  server.registerTool('nachlass_gewaehren', {
    description: 'Schreibt einem Schüler einen Nachlass gut.',
    inputSchema: z.object({ schuelerId, betrag }),
  }, exklusiv(async (args, ctx) => {
    const schueler = await aktiverSchueler(args.schuelerId);
    const r = await rueckfrage(ctx, ['nachlass', schueler.id], `${schueler.name} einen Nachlass von ${args.betrag} € gewähren?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await buche(schueler.id, args.betrag, 'Nachlass');
    return meldung(`${args.betrag} € gutgeschrieben.`);
  }));

  server.registerTool('guthaben_auszahlen', {
    description: 'Zahlt das gesamte Guthaben eines Schülers aus.',
    inputSchema: z.object({ schuelerId }),
    annotations: { destructiveHint: true },
  }, exklusiv(async (args, ctx) => {
    const schueler = await finde('schueler', args.schuelerId);
    const buchungen = await konto(schueler.id);
    const guthaben = summe(buchungen);
    if (guthaben <= 0) throw new Error('Es ist kein Guthaben vorhanden.');
    const r = await rueckfrage(ctx, ['auszahlen', args, buchungen], `${guthaben} € an ${schueler.name} auszahlen?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await buche(schueler.id, -guthaben, 'Auszahlung');
    return meldung(`${guthaben} € ausgezahlt.`);
  }));

  server.registerTool('stundenpaket_berechnen', {
    description: 'Stellt einem Schüler ein Stundenpaket in Rechnung.',
    inputSchema: z.object({ schuelerId, paket: z.enum(Object.keys(PAKETE)) }),
  }, exklusiv(async (args, ctx) => {
    const schueler = await aktiverSchueler(args.schuelerId);
    const { stunden, preis } = PAKETE[args.paket];
    const r = await rueckfrage(ctx, ['paket', args], `${schueler.name} ein Paket mit ${stunden} Stunden für ${preis} € berechnen?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await buche(schueler.id, -stunden * STUNDENPREIS, `Stundenpaket ${args.paket}`);
    return meldung(`Das Paket „${args.paket}“ wurde berechnet.`);
  }));

  server.registerTool('lehrer_wechseln', {
    description: 'Teilt einem Schüler einen anderen Fahrlehrer zu.',
    inputSchema: z.object({ schuelerId, lehrer: z.enum(['Albers', 'Brandt', 'Kowalski']) }),
    annotations: { idempotentHint: true },
  }, exklusiv(async (args, ctx) => {
    const schueler = await aktiverSchueler(args.schuelerId);
    if (schueler.lehrer === args.lehrer) return meldung(`${schueler.name} fährt bei ${args.lehrer}.`);
    const r = await rueckfrage(ctx, ['lehrer', args, schueler], `${schueler.name} von ${schueler.lehrer} an ${args.lehrer} übergeben?`);
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await setze('schueler', schueler.id, { lehrer: args.lehrer });
    return meldung(`${schueler.name} fährt bei ${args.lehrer}.`);
  }));

  server.registerTool('schueler_abmelden', {
    description: 'Beendet den Ausbildungsvertrag eines Schülers.',
    inputSchema: z.object({ schuelerId }),
    annotations: { destructiveHint: true },
  }, exklusiv(async (args, ctx) => {
    const schueler = await aktiverSchueler(args.schuelerId);
    const r = await rueckfrage(ctx, ['abmelden', args, schueler], `Den Ausbildungsvertrag von ${schueler.name} beenden?`);
    if (r.offen) return r.offen;
    if (r.action !== 'accept' || r.content?.bestaetigt === false) return ABGEBROCHEN;
    await setze('schueler', schueler.id, { status: 'abgemeldet' });
    return meldung(`${schueler.name} ist abgemeldet.`);
  }));

  server.registerTool('pruefung_anmelden', {
    description: 'Meldet einen Schüler zur praktischen Prüfung an. Während der Rückfrage erscheint er unverbindlich als vorgemerkt.',
    inputSchema: z.object({ schuelerId, pruefungId }),
  }, exklusiv(async (args, ctx) => {
    verlangeFormulare(ctx);
    const schueler = await aktiverSchueler(args.schuelerId);
    const termin = await finde('pruefungen', args.pruefungId);
    const vorgemerkt = termin.vorgemerkt.filter((v) => v.schuelerId !== schueler.id && v.bis > Date.now());
    await setze('pruefungen', termin.id, { vorgemerkt });
    if (termin.angemeldet.includes(schueler.id)) throw new Error(`${schueler.name} ist schon angemeldet.`);
    if (termin.angemeldet.length >= termin.plaetze) throw new Error('Der Termin ist ausgebucht.');
    const r = await rueckfrage(ctx, ['pruefung', args], `${schueler.name} zur Prüfung am ${termin.datum} anmelden und ${PRUEFGEBUEHR} € berechnen?`);
    if (r.offen) {
      await setze('pruefungen', termin.id, { vorgemerkt: [...vorgemerkt, { schuelerId: schueler.id, bis: Date.now() + VORMERKUNG_MS }] });
      return r.offen;
    }
    if (!r.ja) return ABGEBROCHEN;
    await setze('pruefungen', termin.id, { angemeldet: [...termin.angemeldet, schueler.id] });
    await buche(schueler.id, -PRUEFGEBUEHR, `Prüfung ${termin.id}`);
    return meldung(`${schueler.name} ist für den ${termin.datum} angemeldet.`);
  }));

  server.registerTool('fahrzeug_ausmustern', {
    description: 'Nimmt ein Fahrzeug dauerhaft aus dem Fuhrpark.',
    inputSchema: z.object({ kennzeichen: z.string().describe('z. B. KS-FB-11') }),
    annotations: { destructiveHint: true },
  }, exklusiv(async (args, ctx) => {
    verlangeFormulare(ctx);
    const fahrzeug = await finde('fahrzeuge', args.kennzeichen);
    if (fahrzeug.status === 'ausgemustert') throw new Error('Das Fahrzeug ist schon ausgemustert.');
    if (fahrzeug.vorgang && fahrzeug.vorgang !== ctx.mcpReq.requestState()?.vorgang) {
      throw new Error('Das Fahrzeug wird gerade an anderer Stelle bearbeitet.');
    }
    const vorgang = fahrzeug.vorgang ?? randomUUID();
    const r = await rueckfrage(ctx, ['ausmustern', args], `${fahrzeug.modell} (${fahrzeug.id}) ausmustern?`, vorgang);
    await setze('fahrzeuge', fahrzeug.id, { vorgang: r.offen ? vorgang : undefined });
    if (r.offen) return r.offen;
    if (!r.ja) return ABGEBROCHEN;
    await setze('fahrzeuge', fahrzeug.id, { status: 'ausgemustert' });
    return meldung(`${fahrzeug.id} ist ausgemustert.`);
  }));

  return server;
});
