// The client has types of its own, so that it can be copied alone. This compiles only while the API's answers fit them.

import type * as Client from "../../client/types.js";
import type * as Api from "./schema.js";

type Fits<Own, Answer extends Own> = Answer;

export type Answers = [
  Fits<Client.Availability, Api.Availability>,
  Fits<Client.Coupon, Api.Coupon>,
  Fits<Client.Draw, Api.Draw>,
  Fits<Client.Hold, Api.Hold>,
  Fits<Client.ListedClaim, Api.Claim>,
  Fits<Client.PlannedItem, Api.PlannedItem>,
  Fits<Client.Problem, Api.Problem>,
  Fits<Client.QueueStatus, Api.QueueStatus>,
  Fits<Client.Ranking, Api.Ranking>,
  Fits<Client.Status, Api.CampaignStatus>,
  Fits<Client.WaitingEntry, Api.WaitingEntry>,
];
