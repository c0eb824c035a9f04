export { phiOfEach as default } from '../../protocol/membership/phi.js';
