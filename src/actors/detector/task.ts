import { collectGarbageRegularly } from '../garbage.js';

export { phiOfEach as default } from '../../protocol/membership/phi.js';

collectGarbageRegularly();
