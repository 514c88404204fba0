-- Whatever the letter case, and however a keyboard composed its letters.
CREATE FUNCTION mentions(whole text, part text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT strpos(lower(normalize(whole, NFKC) COLLATE "default"), lower(normalize(part, NFKC) COLLATE "default")) > 0
$$;

CREATE FUNCTION campaign_mentions(campaign campaigns, part text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT mentions(campaign.id, part) OR mentions(campaign.name, part)
        OR coalesce(loose_code(campaign.codes ->> 'code') = loose_code(part), false)
$$;
