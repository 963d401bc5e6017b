// One process, so that the tests share one browser and one server.

import "./access.js";
import "./accounts.js";
import "./reconciliation.js";
import "./cases.js";
import "./connections.js";
import "./every-page.js";
