// One scheme's transmission: its request, and everything that its card needs.

import { getBlob, getJson } from "../api.js";
import { nameOf } from "../catalogue.js";
import { greyPsnrDb } from "./grey.js";
import { preview } from "./picture.js";

/** The latest picture or clip that each scheme sent. */
const sentSources = new Map();

export function jobFor(setup, scheme) {
  const settings = setup.honoured(scheme, setup.settings.filledFor(scheme));
  const fields = {
    scheme: scheme.scheme,
    profile: scheme.profile,
    channel: setup.channel,
    ...setup.honoured(scheme, { ...setup.conditions, probe: true, show_mask: true }),
    ...settings,
  };
  const picture = scheme.needs_image && setup.picture.file ? { name: setup.picture.name, file: setup.picture.file } : null;
  const payload = scheme.takes_payload ? setup.payload.current : null;
  const sentence = scheme.source_kind === "text" && setup.sentence.file ? { text: setup.sentence.text, file: setup.sentence.file } : null;
  const clip = scheme.source_kind === "audio" && setup.clip.file ? { name: setup.clip.name, file: setup.clip.file } : null;
  const source = [picture && setup.picture.key, payload && setup.payload.state, sentence?.text, clip && setup.clip.key];
  const coding = Object.entries(settings).filter(([name]) => !setup.catalogue.fields[name].after_source);
  return {
    name: nameOf(scheme),
    key: JSON.stringify([source, fields]),
    sourceKey: JSON.stringify([source, coding]),
    form: { ...fields, image: picture?.file, text: sentence?.file, audio: clip?.file, ...payload?.form },
    task: fields.task ?? scheme.defaults.task,
    obstacle: obstacle(setup, scheme, { picture, payload, sentence, clip }),
    ...{ fields, settings, picture, payload, sentence, clip },
  };
}

function obstacle({ catalogue, channel, payload: { kind } }, scheme, { picture, payload, sentence, clip }) {
  if (scheme.radio_only && !catalogue.channels[channel].waveform) return `This scheme needs a waveform, and ${channel} has none.`;
  if (scheme.needs_image && !picture) return "This scheme needs a picture: choose one.";
  if (scheme.source_kind === "text" && !sentence) return "This scheme needs a sentence: type one.";
  if (scheme.source_kind === "audio" && !clip) return "This scheme needs a clip: choose one.";
  if (scheme.takes_payload && !payload && kind === "file") return "The payload is to be a file: choose one.";
  if (scheme.needs_payload && !payload) return "This scheme needs a payload: type one.";
  return null;
}

/** The reply, the URL of the picture that was sent, what plain grey scores against it, the clip that was sent, and the task's classes. */
export async function transmit(job) {
  if (job.obstacle) throw new Error(job.obstacle);
  const reply = await getJson("/transmit", { form: job.form, respondAsync: true });
  const [picture, sentClip, classes] = await Promise.all([
    job.picture && sentSource(job, sentPicture),
    job.clip && sentSource(job, (form) => getBlob("/transmit/preview", { form })),
    reply.prediction && job.task && getJson(`/console/tasks/${encodeURIComponent(job.task)}/classes`),
  ]);
  return { job, reply, sent: picture?.url, greyDb: picture?.greyDb, sentClip, classes };
}

async function sentSource({ name, sourceKey, form }, render) {
  if (sentSources.get(name)?.sourceKey !== sourceKey) sentSources.set(name, { sourceKey, source: await render(form) });
  return sentSources.get(name).source;
}

async function sentPicture(form) {
  const url = await preview(form);
  return { url, greyDb: await greyPsnrDb(url) };
}
