{{ config(unique_key='product_category') }}

select
    coalesce(product_category, 'Unknown') as product_category,
    count(*) as comment_count,
    count(star_rating) as rating_count,
    coalesce(sum(star_rating), 0) as star_sum,
    avg(star_rating) as avg_star
from {{ ref('fct_reviews') }}
group by 1
