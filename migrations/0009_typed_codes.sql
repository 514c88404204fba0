-- A code without what typing changes: letter case, spaces, dashes and invisible marks. It takes nothing from a
-- locale or from ICU, whose upgrades would corrupt the index. NFKD parts most letters from their accents, and
-- the list has the Latin, Greek, Cyrillic and Armenian ones that remain.
CREATE FUNCTION loose_code(code text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT upper(translate(
        CASE WHEN octet_length(code) = length(code) THEN code ELSE translate(
            regexp_replace(
                replace(replace(normalize(code, NFKD), 'ß', 'SS'), 'ẞ', 'SS'),
                '[\u00ad\u061c\u180e\u200b-\u2015\u202a-\u202e\u2060-\u2069\u2212\u30fc\ufeff]', '', 'g'),
            'æøðþđħıłŋœŧəαβγδεζηθικλμνξοπρςστυφχψωабвгдежзиклмнопрстуфхцчшщъыьэюяђєѕіјљњћџґғқңүұһәөաբգդեզէըթժիլխծկհձղճմյնշոչպջռսվտրցւփքօֆ',
            'ÆØÐÞĐĦIŁŊŒŦƏΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΣΤΥΦΧΨΩАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЂЄЅІЈЉЊЋЏҐҒҚҢҮҰҺӘӨԱԲԳԴԵԶԷԸԹԺԻԼԽԾԿՀՁՂՃՄՅՆՇՈՉՊՋՌՍՎՏՐՑՒՓՔՕՖ'
        ) END, ' -_', '') COLLATE "C")
$$;

-- A code of only letters and digits is its own loose form, which `coupons_one_per_code` finds. So a drop with
-- default codes adds nothing here.
CREATE INDEX coupons_by_loose_code ON coupons (loose_code(code)) WHERE code ~ '[^0-9A-Za-z]';
