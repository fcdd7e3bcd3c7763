// One device's history. A moment is the number of events that have happened; an allocation is live from its
// `born` up to but not including its end. An origin is what many allocations share: path, category and stack.

import { accumulate, lowerBound, splitLists } from "./decode.js";
import { formatCount, formatDuration } from "./format.js";

/** @typedef {import("./decode.js").Column} Column */
/** @typedef {"allocated" | "active" | "requested" | "reserved"} Metric */
/** @typedef {[text: string, role: string, line?: number, source?: {first: number, lines: string[]}]} Label */
/** @typedef {{name: string | null, shape: number[], dtype: string}} Tensor */
/** @typedef {{event: number, size: number, verdict: string, stack: string[]}} Oom */
/**
 * @typedef {object} Header
 * @property {number} events
 * @property {number} end The last moment; 0 if there is only one state.
 * @property {boolean} hasSegments
 * @property {boolean} isPeakKnown
 * @property {number | null} savedEvent The event that a saved state follows.
 * @property {Metric} metric
 * @property {number} moment Where the page opens.
 * @property {string} by
 * @property {Record<Metric, {bytes: number, moment: number} | null>} peaks
 * @property {{label: string, figure: string, detail: string}[]} facts
 * @property {string[][]} alerts
 * @property {string[]} notes
 * @property {{caption: string, headings: string[], figures: number, rows: string[][], footer: string}[]} tables
 * @property {Oom[]} ooms The last thousand.
 * @property {[string, string][]} settings
 * @property {string[]} annotationNames
 * @property {{pool: string, stream: string}[]} owners
 * @property {string[]} addressBases
 * @property {[allocation: number, Tensor][]} tensors
 * @property {Label[]} labels The steps of call paths, and module types.
 * @property {Label[]} frames The steps of whole stacks.
 * @property {[shapes: string, compileContext: string, metadata: string][]} remarks
 * @property {string[]} categories
 * @property {Record<string, [instances: number, wallMicroseconds: number]>} moduleCalls
 * @property {string[]} actions
 */
/**
 * What is live at one moment.
 * @typedef {object} Live
 * @property {Uint32Array} allocations
 * @property {number[]} origins Those with anything live.
 * @property {Float64Array} bytes By origin.
 * @property {Uint32Array} blocks By origin.
 * @property {number} cached Reserved bytes that no block holds, under that metric.
 * @property {number} total
 */

/** @type {Metric[]} */
const METRICS = ["allocated", "active", "requested", "reserved"];
export const NEVER = 0xffffffff;
const ADDRESS_SPAN = 2 ** 48;

/** Turns distances (0 for never) into moments, in place. @param {Column} distances @param {Column} from */
function endsAfter(distances, from) {
  for (let index = 0; index < from.length; index++) distances[index] = distances[index] ? from[index] + distances[index] - 1 : NEVER;
  return distances;
}

export class Device {
  /** @param {Header} header @param {Record<string, Column>} columns */
  constructor(header, columns) {
    this.header = header;
    this.end = header.end;
    /** Those that the file has, each with its peak. */
    this.metrics = METRICS.flatMap((metric) => (header.peaks[metric] ? [{ metric, ...header.peaks[metric] }] : []));

    // By allocation, in order of birth.
    this.born = accumulate(columns.born);
    this.released = endsAfter(columns.released, this.born);
    this.completed = endsAfter(columns.completed, this.released);
    this.origin = columns.origin;
    /** Index into `sizes` and `requests`. */
    this.sizeClass = columns.sizeClass;
    /** Index into `addresses`, which rise; past their end if the address is unknown. */
    this.place = columns.place;
    this.sizes = columns.sizes;
    this.requests = columns.requests;
    this.addresses = accumulate(columns.addresses);
    this.tensors = new Map(header.tensors);

    // By origin.
    /** @param {Column} lists One per call. */
    const byOrigin = (lists) => {
      const split = splitLists(lists);
      return Array.from(columns.call, (call) => split[call]);
    };
    this.paths = byOrigin(columns.paths);
    this.siteDepth = columns.call.map((call) => columns.siteDepth[call]);
    this.givenCategory = columns.category;
    this.modules = byOrigin(columns.modules);
    this.instances = byOrigin(columns.instances);
    this.stacks = byOrigin(columns.stacks);
    this.remark = columns.remark;

    const { segmentAddress: address, segmentSize: size, segmentBorn: born, segmentOwner: owner, segmentFlags: flags } = columns;
    /** Flags: 1 for the small pool, 2 for expandable. */
    this.segments = { address, size, born, freed: endsAfter(columns.segmentFreed, born), owner, flags };
    const first = accumulate(columns.annotationFirst);
    this.annotations = { name: columns.annotationName, first, last: columns.annotationLength.map((length, index) => first[index] + length) };
    /** Events that concern no block. */
    this.others = { moment: accumulate(columns.otherMoment), action: columns.otherAction, size: columns.otherSize, address: columns.otherAddress };
    /** Microseconds from the first event, by event. @type {Column | undefined} */
    this.time = columns.time && accumulate(columns.time);
    this.oomMoments = this.others.moment.filter((_, index) => header.actions[this.others.action[index]] === "oom");
    /** @type {Partial<Record<Metric, Column>>} */
    this.knownLevels = { reserved: columns.reserved };
  }

  /** @param {Metric} metric */
  endsOf(metric) {
    return metric === "allocated" ? this.released : this.completed;
  }

  /** By size class. @param {Metric} metric */
  sizesOf(metric) {
    return metric === "requested" ? this.requests : this.sizes;
  }

  /** The counter at every moment. @param {Metric} metric */
  levels(metric) {
    const known = this.knownLevels[metric];
    if (known) return known;
    const levels = new Float64Array(this.end + 1);
    const isReserved = metric === "reserved";
    const [born, ends] = isReserved ? [this.segments.born, this.segments.freed] : [this.born, this.endsOf(metric)];
    const sizes = this.sizesOf(metric);
    for (let index = 0; index < born.length; index++) {
      const size = isReserved ? this.segments.size[index] : sizes[this.sizeClass[index]];
      levels[born[index]] += size;
      if (ends[index] !== NEVER) levels[ends[index]] -= size;
    }
    return (this.knownLevels[metric] = accumulate(levels));
  }

  /** @param {number} moment @param {Metric} metric @returns {Live} */
  liveAt(moment, metric) {
    const [ends, sizes] = [this.endsOf(metric), this.sizesOf(metric)];
    const bytes = new Float64Array(this.paths.length);
    const blocks = new Uint32Array(this.paths.length);
    const origins = [];
    const allocations = [];
    let held = 0;
    for (let index = 0, count = lowerBound(this.born, moment + 1); index < count; index++) {
      if (ends[index] <= moment) continue;
      const origin = this.origin[index];
      if (blocks[origin]++ === 0) origins.push(origin);
      bytes[origin] += sizes[this.sizeClass[index]];
      held += sizes[this.sizeClass[index]];
      allocations.push(index);
    }
    const cached = metric === "reserved" ? Math.max(0, this.levels(metric)[moment] - held) : 0;
    return { allocations: Uint32Array.from(allocations), origins, bytes, blocks, cached, total: held + cached };
  }

  /** Indices of the segment spans present at a moment, by address. @param {number} moment */
  segmentsAt(moment) {
    const { born, freed, address } = this.segments;
    const present = [];
    for (let index = 0; index < born.length; index++) if (born[index] <= moment && moment < freed[index]) present.push(index);
    return present.sort((a, b) => address[a] - address[b]);
  }

  /** Names of the annotations open at a moment, outermost first. @param {number} moment */
  annotationsAt(moment) {
    const { name, first, last } = this.annotations;
    const open = [];
    for (let index = 0; index < first.length && first[index] < moment; index++) {
      if (moment <= last[index]) open.push(this.header.annotationNames[name[index]]);
    }
    return open.slice(-8);
  }

  /** The label of an origin's innermost frame of the user's code. @param {number} origin */
  siteOf(origin) {
    return this.paths[origin][this.siteDepth[origin]];
  }

  /** The site and the last step of an origin's path. @param {number} origin */
  describe(origin) {
    const ends = new Set([this.siteOf(origin), this.paths[origin][this.paths[origin].length - 1]]);
    return [...ends].map((label) => this.header.labels[label][0]).join(" › ");
  }

  /** A tensor's name, or else what made it. @param {number} allocation */
  nameOf(allocation) {
    return this.tensors.get(allocation)?.name ?? this.describe(this.origin[allocation]);
  }

  /** The page's addresses are compacted to fit a number. @param {number | undefined} address */
  hex(address) {
    if (address === undefined) return "";
    const base = BigInt(this.header.addressBases[Math.floor(address / ADDRESS_SPAN)] ?? 0);
    return `0x${(base + BigInt(address % ADDRESS_SPAN)).toString(16)}`;
  }

  /** @param {number} moment */
  timeAt(moment) {
    return this.time?.[Math.max(0, moment - 1)] ?? 0;
  }

  /** @param {number} moment */
  describeMoment(moment) {
    const { savedEvent, isPeakKnown } = this.header;
    if (moment > 0) return `event ${formatCount(moment - 1)}${this.time ? ` (${formatDuration(this.timeAt(moment))})` : ""}`;
    if (savedEvent !== null) return `event ${formatCount(savedEvent)}`;
    return isPeakKnown ? "the start of the trace" : "the dump";
  }
}
