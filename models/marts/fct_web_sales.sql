{{ config(unique_key=['ws_item_sk', 'ws_order_number']) }}

select
    sales.*,
    -- A sale whose dimension row is missing points at the unknown member until that row arrives.
    coalesce(goods.i_item_sk, -1) as item_sk,
    coalesce(customers.c_customer_sk, -1) as customer_sk,
    coalesce(dates.d_date_sk, -1) as date_sk,
    coalesce(times.t_time_sk, -1) as time_sk,
    dates.d_date as sold_date
from {{ ref('stg_tpcds__web_sales') }} as sales
left join {{ ref('dim_item') }} as goods on sales.ws_item_sk = goods.i_item_sk
left join {{ ref('dim_customer') }} as customers on sales.ws_bill_customer_sk = customers.c_customer_sk
left join {{ ref('dim_date') }} as dates on sales.ws_sold_date_sk = dates.d_date_sk
left join {{ ref('dim_time') }} as times on sales.ws_sold_time_sk = times.t_time_sk
