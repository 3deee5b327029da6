# Renders each product's page into this machine's cache.
set -eu
mkdir -p var/cache
while IFS=, read -r product price; do
	echo "<h1>$product</h1><p>$price</p>" >"var/cache/$product.html"
	echo "warmed $product"
done <partner-prices.csv
