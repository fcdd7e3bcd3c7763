// Holds one device's history. An allocation or a segment is live from the
// moment of its birth up to, but not including, the moment of its end.

import { Cures } from "./cure.js";
import { accumulate, endsAfter } from "./decode.js";
import { formatCount, formatDuration } from "./format.js";
import { Frees } from "./frees.js";
import { levelsOf } from "./levels.js";
import { Origins } from "./origins.js";
import { ADDRESS_SPAN, METRICS } from "./schema.js";

/**
 * @import { Column, Header, Metric } from "./schema.js"
 */

/** Only this many of the innermost annotations are named, to fit a line. */
const ANNOTATIONS_NAMED = 8;

export class Device {
  /**
   * The columns are decoded in place.
   * @param {Header} header
   * @param {Record<string, Column>} columns
   */
  constructor(header, columns) {
    this.header = header;
    this.end = header.end;
    this.origins = new Origins(header, columns);
    this.frees = new Frees(this.origins, columns);
    this.cures = new Cures(this, columns);
    /** These are the metrics that the file has, each with its peak. */
    this.metrics = METRICS.flatMap((metric) => {
      const peak = header.peaks[metric];
      return peak ? [{ metric, ...peak }] : [];
    });

    // These are indexed by allocation, in order of birth.
    this.born = accumulate(columns.born);
    this.released = endsAfter(columns.released, this.born);
    this.completed = endsAfter(columns.completed, this.released);
    this.origin = columns.origin;
    this.sizeClass = columns.sizeClass;
    this.place = columns.place;
    this.tensors = new Map(header.tensors);

    // These are indexed by size class.
    this.sizes = columns.sizes;
    this.requests = columns.requests;

    /** Addresses rise by place. An unknown one has a place past their end. */
    this.addresses = accumulate(columns.addresses);

    /** These are in order of birth. A run of mapped ranges is one segment. */
    this.segments = {
      address: columns.segmentAddress,
      size: columns.segmentSize,
      born: columns.segmentBorn,
      freed: endsAfter(columns.segmentFreed, columns.segmentBorn),
      owner: columns.segmentOwner,
      flags: columns.segmentFlags,
      /** The runs of one expandable segment share a number, counted from 0. */
      number: columns.segmentNumber,
      unit: columns.segmentUnit,
      wholeRow: columns.segmentWholeRow,
      restRow: columns.segmentRestRow,
    };

    const first = accumulate(columns.annotationFirst);
    this.annotations = {
      name: columns.annotationName,
      first,
      last: columns.annotationLength.map(
        (length, index) => first[index] + length,
      ),
    };

    /** These events concern no block. */
    this.others = {
      moment: accumulate(columns.otherMoment),
      action: columns.otherAction,
      size: columns.otherSize,
      address: columns.otherAddress,
    };
    this.oomMoments = this.others.moment.filter(
      (_, index) => header.actions[this.others.action[index]] === "oom",
    );
    if (header.ooms.some(({ event }) => event === header.savedEvent)) {
      this.oomMoments = Uint32Array.of(0);
    }

    /**
     * Each event's time is in microseconds from the first event.
     * @type {Column | undefined}
     */
    this.time = columns.time && accumulate(columns.time);

    /**
     * @type {Partial<Record<Metric, Column>>}
     */
    this.knownLevels = { reserved: columns.reserved };
  }

  /**
   * @param {Metric} metric
   * @returns {Column} The moment at which each allocation stops counting.
   */
  endsOf(metric) {
    return metric === "allocated" ? this.released : this.completed;
  }

  /**
   * @param {Metric} metric
   * @returns {Column} The bytes that each size class counts for.
   */
  sizesOf(metric) {
    return metric === "requested" ? this.requests : this.sizes;
  }

  /**
   * @param {number} allocation
   * @returns {number} The bytes of its block.
   */
  sizeOf(allocation) {
    return this.sizes[this.sizeClass[allocation]];
  }

  /**
   * @param {number} allocation
   * @returns {number} The bytes that were asked for.
   */
  requestOf(allocation) {
    return this.requests[this.sizeClass[allocation]];
  }

  /**
   * @param {number} allocation
   * @returns {number | undefined}
   */
  addressOf(allocation) {
    return this.addresses[this.place[allocation]];
  }

  /**
   * Gives a tensor's name, or else says what made the allocation.
   * @param {number} allocation
   * @returns {string}
   */
  nameOf(allocation) {
    return (
      this.tensors.get(allocation)?.name ??
      this.origins.describe(this.origin[allocation])
    );
  }

  /**
   * @param {Metric} metric
   * @returns {Column} The counter at every moment.
   */
  levels(metric) {
    let levels = this.knownLevels[metric];
    if (!levels) {
      levels = this.sumLevels(metric);
      this.knownLevels[metric] = levels;
    }
    return levels;
  }

  /**
   * @param {Metric} metric
   * @returns {Column}
   */
  sumLevels(metric) {
    if (metric === "reserved") {
      const { born, freed, size } = this.segments;
      return levelsOf(born, freed, (segment) => size[segment], this.end);
    }
    const sizes = this.sizesOf(metric);
    return levelsOf(
      this.born,
      this.endsOf(metric),
      (allocation) => sizes[this.sizeClass[allocation]],
      this.end,
    );
  }

  /**
   * @param {number} moment
   * @returns {number[]} The segments that are present, by address.
   */
  segmentsAt(moment) {
    const { born, freed, address } = this.segments;
    const present = [];
    for (let index = 0; index < born.length; index++) {
      if (born[index] <= moment && moment < freed[index]) {
        present.push(index);
      }
    }
    return present.sort((a, b) => address[a] - address[b]);
  }

  /**
   * @param {number} moment
   * @returns {string[]} The annotations that are open, outermost first.
   */
  annotationsAt(moment) {
    const { name, first, last } = this.annotations;
    const names = [];
    for (
      let index = 0;
      index < first.length && first[index] < moment;
      index++
    ) {
      if (moment <= last[index]) {
        names.push(this.header.annotationNames[name[index]]);
      }
    }
    return names.slice(-ANNOTATIONS_NAMED);
  }

  /**
   * Spells out an address, which the export has compacted to fit a number.
   * @param {number | undefined} address
   * @returns {string}
   */
  hex(address) {
    if (address === undefined) {
      return "";
    }
    const base = this.header.addressBases[Math.floor(address / ADDRESS_SPAN)];
    const whole = BigInt(base ?? 0) + BigInt(address % ADDRESS_SPAN);
    return `0x${whole.toString(16)}`;
  }

  /**
   * @param {number} moment
   * @returns {number} Microseconds from the first event.
   */
  timeAt(moment) {
    return this.time?.[Math.max(0, moment - 1)] ?? 0;
  }

  /**
   * @param {number} moment
   * @returns {string}
   */
  describeMoment(moment) {
    if (moment > 0) {
      const event = `event ${formatCount(moment - 1)}`;
      if (!this.time) {
        return event;
      }
      return `${event} (${formatDuration(this.timeAt(moment))})`;
    }
    const { savedEvent, isPeakKnown } = this.header;
    if (savedEvent !== null) {
      return `event ${formatCount(savedEvent)}`;
    }
    return isPeakKnown ? "the start of the trace" : "the dump";
  }
}
