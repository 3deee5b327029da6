# Usage: hot-list.sh DATE
# Ranks the three most viewed products. The rename keeps readers from seeing half a list.
set -eu
list=var/hot-list-$1.txt
mkdir -p var
sort views.txt | uniq -c | sort -rn | head -n 3 | while read -r views product; do
	echo "$product $views"
done >"$list.new"
mv "$list.new" "$list"
cat "$list"
