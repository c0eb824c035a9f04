export { type ErrorCode, type Failure, ForgeError } from './core/errors.js';
export type { Tags } from './core/limits.js';
export { mergeViews, type ViewEntry } from './membership/view/merge.js';
export { type GapFit, PhiDetector } from './membership/view/phi.js';
export type { MemberRecord, Report, Status, Verdict } from './membership/view/record.js';
export type { DetectorSettings } from './membership/view/settings.js';
