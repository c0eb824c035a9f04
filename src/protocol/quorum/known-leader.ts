/** This node knows of another leader, or of none. */
export interface LeaderChange {
  readonly event: 'leader';
  readonly leader: string | null;
  readonly term: number;
}

/** The leader that this node knows of, whichever back end elected it. */
export class KnownLeader {
  id: string | undefined;
  term = 0;

  constructor(private readonly emit: (event: LeaderChange) => void) {}

  /** Returns whether that is a change. A new term without a leader is none. */
  learn(id: string | undefined, term: number): boolean {
    if (id === this.id && (!id || term === this.term)) return false;
    this.id = id;
    this.term = term;
    this.emit({ event: 'leader', leader: id ?? null, term });
    return true;
  }
}
