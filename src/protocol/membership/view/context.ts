import type { MembershipRuntime } from '../io.js';
import type { Contacts } from './contacts.js';
import type { MembershipSettings } from './settings.js';
import type { Table } from './table.js';

/** What every part of the membership machine may use. */
export interface Context {
  readonly runtime: MembershipRuntime;
  readonly settings: MembershipSettings;
  readonly table: Table;
  readonly contacts: Contacts;
}
