-- The JSON parser cannot read an object that begins with this key, so it gets a `_` in front.
UPDATE campaigns
SET metadata = regexp_replace(metadata::text, '(\{"|, ")(\$serde_json::private::RawValue":)', '\1_\2', 'g')::jsonb
WHERE metadata::text LIKE '%$serde_json::private::RawValue%';
