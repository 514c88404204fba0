// Which page a URL means.

import type { Role } from "@firstcome/api";
import type { ComponentType } from "preact";
import type { IconName } from "../common/icon.js";
import { KeysPage } from "./admin/keys.js";
import { WebhookPage, WebhooksPage } from "./admin/webhooks.js";
import { may } from "./api/session.js";
import { CampaignPage } from "./campaigns/campaign.js";
import { EditCampaignPage, NewCampaignPage } from "./campaigns/editor.js";
import { CampaignsPage } from "./campaigns/list.js";
import { ChangesPage } from "./changes/changes.js";
import { CouponPage } from "./coupons/coupon.js";
import { OrderPage } from "./coupons/order.js";
import { HealthPage } from "./health/health.js";
import { OverviewPage } from "./overview.js";
import { QueuePage, QueuesPage } from "./queues/queues.js";
import { HoldPage } from "./stock/hold.js";
import { InventoriesPage, InventoryPage } from "./stock/inventories.js";
import { NewInventoryPage } from "./stock/settings.js";
import { BlockedPage } from "./support/blocked.js";
import { SearchPage } from "./support/search.js";
import { UserPage } from "./support/user.js";
import { Heading } from "./ui/parts.js";

interface Route {
  /** `*` stands for an id. */
  path: string;
  View: ComponentType<{ id: string }>;
  needs?: Role;
  menu?: [label: string, icon: IconName];
}

export const ROUTES: Route[] = [
  { path: "", View: OverviewPage, menu: ["Overview", "home"] },
  { path: "campaigns", View: CampaignsPage, menu: ["Campaigns", "coupon"] },
  { path: "inventories", View: InventoriesPage, menu: ["Stock and seats", "seat"] },
  { path: "queues", View: QueuesPage, menu: ["Queues", "people"] },
  { path: "blocked", View: BlockedPage, menu: ["Blocked users", "blocked"] },
  { path: "changes", View: ChangesPage, needs: "admin", menu: ["Log of changes", "clock"] },
  { path: "webhooks", View: WebhooksPage, needs: "admin", menu: ["Webhooks", "send"] },
  { path: "keys", View: KeysPage, needs: "admin", menu: ["Keys", "key"] },
  { path: "health", View: HealthPage, menu: ["Health", "pulse"] },
  { path: "new-campaign", View: NewCampaignPage, needs: "admin" },
  { path: "campaigns/*", View: CampaignPage },
  { path: "campaigns/*/edit", View: EditCampaignPage, needs: "admin" },
  { path: "new-inventory", View: NewInventoryPage, needs: "admin" },
  { path: "inventories/*", View: InventoryPage },
  { path: "holds/*", View: HoldPage },
  { path: "queues/*", View: QueuePage },
  { path: "search", View: SearchPage },
  { path: "users/*", View: UserPage },
  { path: "coupons/*", View: CouponPage },
  { path: "orders/*", View: OrderPage },
  { path: "webhooks/*", View: WebhookPage, needs: "admin" },
];

export function Page({ path }: { path: string[] }) {
  const shape = path.map((part, place) => (place === 1 && part ? "*" : part)).join("/");
  const route = ROUTES.find((route) => route.path === shape);
  if (!route) return <Heading title="There is no such page" />;
  if (!may(route.needs ?? "read"))
    return <Heading title="This page is for admins" about="Sign in with an admin key to see it." />;
  return <route.View id={path[1] ?? ""} />;
}
