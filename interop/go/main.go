// Creates a campaign, claims a coupon and redeems it, through the generated client.
package main

import (
	"context"
	"log"
	"os"

	sdk "example.com/shop/firstcome"
)

func must[T any](value T, _ any, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	settings := sdk.NewConfiguration()
	settings.Servers = sdk.ServerConfigurations{{URL: os.Getenv("FIRSTCOME_URL")}}
	client := sdk.NewAPIClient(settings)
	ctx := context.WithValue(context.Background(), sdk.ContextAccessToken, os.Getenv("FIRSTCOME_ADMIN_KEY"))

	discount := sdk.NewCreateCampaignRequestDiscount()
	discount.SetPercent(10)
	campaign := sdk.NewCreateCampaignRequest("go", "Go", 5)
	campaign.SetDiscount(*discount)
	must(client.CampaignsAPI.CreateCampaign(ctx).CreateCampaignRequest(*campaign).Execute())

	user := sdk.NewClaimCouponRequest()
	user.SetUserId("kim")
	claim := must(client.ClaimsAPI.ClaimCoupon(ctx, "go").Prefer("wait=30").ClaimCouponRequest(*user).Execute())
	cart := sdk.NewRedeemCouponRequest(1000, "KRW", "go-1", claim.UserId)
	coupon := must(client.CheckoutAPI.RedeemCoupon(ctx, claim.Coupon.Code).RedeemCouponRequest(*cart).Execute())
	if claim.Status != "issued" || coupon.GetPayable() != 900 {
		log.Fatalf("the claim is %s, and %d is to pay", claim.Status, coupon.GetPayable())
	}
}
