{{ config(unique_key='i_category') }}

-- Any batch touches nearly every category, so Firn adds its differences instead of reading the categories again.
select
    coalesce(goods.i_category, 'Unknown') as i_category,
    count(*) as sale_count,
    count(sales.ws_net_paid) as paid_count,
    sum(sales.ws_net_paid) as net_paid,
    round(sum(sales.ws_net_paid) / nullif(count(sales.ws_net_paid), 0), 2) as avg_net_paid
from {{ ref('fct_web_sales') }} as sales
left join {{ ref('dim_item') }} as goods on sales.item_sk = goods.i_item_sk
group by 1
