"""Creates a campaign, claims a coupon and redeems it, through the generated client."""

import os

import firstcome as sdk

settings = sdk.Configuration(
    host=os.environ["FIRSTCOME_URL"], access_token=os.environ["FIRSTCOME_ADMIN_KEY"]
)
with sdk.ApiClient(settings) as client:
    discount = sdk.CreateCampaignRequestDiscount(percent=10)
    campaigns = sdk.CampaignsApi(client)
    campaigns.create_campaign(
        sdk.CreateCampaignRequest(
            id="python", name="Python", quantity=5, discount=discount
        )
    )
    claim = sdk.ClaimsApi(client).claim_coupon(
        "python",
        prefer="wait=30",
        claim_coupon_request=sdk.ClaimCouponRequest(user_id="kim"),
    )
    assert (claim.status, claim.user_id) == ("issued", "kim"), claim
    cart = sdk.RedeemCouponRequest(
        user_id="kim", order_id="python-1", amount=1000, currency="KRW"
    )
    assert sdk.CheckoutApi(client).redeem_coupon(claim.coupon.code, cart).payable == 900

    # An edit must send only what it names, as null takes a setting away.
    edited = campaigns.edit_campaign(
        "python", edit_campaign_request=sdk.EditCampaignRequest(quantity=6)
    )
    assert (edited.quantity, edited.redeemed, edited.per_user_limit) == (6, 1, 1), (
        edited
    )
