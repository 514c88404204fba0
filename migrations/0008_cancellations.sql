-- When a campaign was cancelled and by whom, for its coupons' histories. NULL where version 0.1.0 cancelled it.
ALTER TABLE campaigns ADD cancellation jsonb;
