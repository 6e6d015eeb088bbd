// One scheme's transmission: its request, and everything that its card needs.

import { getJson } from "../api.js";
import { nameOf } from "../catalogue.js";
import { greyPsnrDb } from "./grey.js";
import { preview } from "./picture.js";

/** The latest picture that each scheme sent. */
const sentPictures = new Map();

export function jobFor(setup, scheme) {
  const settings = setup.honoured(scheme, setup.settings.filled);
  const fields = {
    scheme: scheme.scheme,
    profile: scheme.profile,
    channel: setup.channel,
    ...setup.honoured(scheme, { ...setup.conditions, probe: true, show_mask: true }),
    ...settings,
  };
  const picture = scheme.needs_image && setup.picture.file ? { name: setup.picture.name, file: setup.picture.file } : null;
  const payload = scheme.takes_payload ? setup.payload.current : null;
  const source = [picture && setup.picture.key, payload && setup.payload.state];
  const coding = Object.entries(settings).filter(([name]) => !setup.catalogue.fields[name].after_source);
  return {
    name: nameOf(scheme),
    key: JSON.stringify([source, fields]),
    pictureKey: JSON.stringify([source, coding]),
    form: { ...fields, image: picture?.file, ...payload?.form },
    task: fields.task ?? scheme.defaults.task,
    obstacle: obstacle(setup, scheme, picture, payload),
    ...{ fields, settings, picture, payload },
  };
}

function obstacle({ catalogue, channel, payload: { kind } }, scheme, picture, payload) {
  if (scheme.radio_only && !catalogue.channels[channel].waveform) return `This scheme needs a waveform, and ${channel} has none.`;
  if (scheme.needs_image && !picture) return "This scheme needs a picture: choose one.";
  if (scheme.takes_payload && !payload && kind === "file") return "The payload is to be a file: choose one.";
  if (scheme.needs_payload && !payload) return "This scheme needs a payload: type one.";
  return null;
}

/** The reply, the URL of the picture that was sent, what plain grey scores against it, and the classes of the task that rx ran. */
export async function transmit(job) {
  if (job.obstacle) throw new Error(job.obstacle);
  const reply = await getJson("/transmit", { form: job.form });
  const [picture, classes] = await Promise.all([
    job.picture && sentPicture(job),
    reply.prediction && job.task && getJson(`/console/tasks/${encodeURIComponent(job.task)}/classes`),
  ]);
  return { job, reply, sent: picture?.url, greyDb: picture?.greyDb, classes };
}

async function sentPicture({ name, pictureKey, form }) {
  if (sentPictures.get(name)?.pictureKey !== pictureKey) {
    const url = await preview(form);
    sentPictures.set(name, { pictureKey, url, greyDb: await greyPsnrDb(url) });
  }
  return sentPictures.get(name);
}
